//! Slurm's releases, and runs of them.

use std::fmt;

/// A major release, such as 24.11. Only those from `OLDEST` to `NEWEST` are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    year: u8,
    month: u8,
}

impl Release {
    pub const V22_05: Self = Self::new(22, 5);
    pub const V23_02: Self = Self::new(23, 2);
    pub const V23_11: Self = Self::new(23, 11);
    pub const V24_05: Self = Self::new(24, 5);
    pub const V24_11: Self = Self::new(24, 11);
    pub const V25_05: Self = Self::new(25, 5);
    pub const V25_11: Self = Self::new(25, 11);
    pub const V26_05: Self = Self::new(26, 5);

    /// Oldest first.
    pub const KNOWN: [Self; 8] = [
        Self::V22_05,
        Self::V23_02,
        Self::V23_11,
        Self::V24_05,
        Self::V24_11,
        Self::V25_05,
        Self::V25_11,
        Self::V26_05,
    ];
    pub const OLDEST: Self = Self::KNOWN[0];
    pub const NEWEST: Self = {
        let [.., newest] = Self::KNOWN;
        newest
    };

    const fn new(year: u8, month: u8) -> Self {
        Self { year, month }
    }

    /// Reads `24.11`, or a full version such as `24.11.5` or `24.11.0-0rc1`.
    pub fn parse(version: &str) -> Option<Self> {
        let mut fields = version.split('.');
        let mut number = || {
            let digits = fields.next().filter(|field| field.len() == 2)?;
            super::values::digits(digits.as_bytes())?.try_into().ok()
        };
        Some(Self::new(number()?, number()?)).filter(|release| (1..=12).contains(&release.month))
    }

    /// The known release whose rules this one is taken to follow.
    pub fn nearest_known(self) -> Self {
        Self::KNOWN.into_iter().rfind(|known| *known <= self).unwrap_or(Self::OLDEST)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:02}.{:02}", self.year, self.month)
    }
}

/// A run of known releases, with both of its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Releases {
    pub first: Release,
    pub last: Release,
}

impl Releases {
    pub const ALL: Self = Self { first: Release::OLDEST, last: Release::NEWEST };

    pub const fn since(first: Release) -> Self {
        Self { first, ..Self::ALL }
    }

    pub const fn until(last: Release) -> Self {
        Self { last, ..Self::ALL }
    }

    pub fn contains(self, release: Release) -> bool {
        (self.first..=self.last).contains(&release)
    }
}

#[cfg(test)]
mod tests {
    use super::Release;

    #[test]
    fn a_version_is_read_as_the_known_release_that_it_follows() {
        for (version, known) in [
            ("24.11", "24.11"),
            ("22.05.8", "22.05"),
            ("25.05.0-0rc1", "25.05"),
            ("20.11", "22.05"),
            ("31.05", "26.05"),
        ] {
            assert_eq!(Release::parse(version).unwrap().nearest_known().to_string(), known);
        }
        for version in ["", "24", "24.5", "2024.11", "24.13", "24,11", "v24.11", "24.+1"] {
            assert_eq!(Release::parse(version), None, "{version}");
        }
    }
}
