//! Slurm's releases, and runs of them.

use std::fmt;

/// A major release, such as 24.11. Only those from `OLDEST` to `NEWEST` are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    year: u8,
    month: u8,
}

/// Makes a constant for each release and the list of them all, so that neither can be forgotten.
macro_rules! known_releases {
    ($($name:ident = ($year:literal, $month:literal),)*) => {
        impl Release {
            $(pub const $name: Self = Self::new($year, $month);)*
            /// Oldest first.
            pub const KNOWN: [Self; [$($year),*].len()] = [$(Self::$name),*];
        }

        #[test]
        fn known_releases_are_in_order_and_match_their_names() {
            assert!(Release::KNOWN.is_sorted_by(|older, newer| older < newer));
            $(assert_eq!(stringify!($name), format!("V{}", Release::$name).replace('.', "_"));)*
        }
    };
}

// A new release is a line here, and rows in `options.tsv` for the options that it changes.
known_releases! {
    V22_05 = (22, 5),
    V23_02 = (23, 2),
    V23_11 = (23, 11),
    V24_05 = (24, 5),
    V24_11 = (24, 11),
    V25_05 = (25, 5),
    V25_11 = (25, 11),
    V26_05 = (26, 5),
}

impl Release {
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
            let field = fields.next().filter(|field| field.len() == 2)?;
            field.bytes().all(|byte| byte.is_ascii_digit()).then(|| field.parse().ok())?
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
            ("99.05", &Release::NEWEST.to_string()),
        ] {
            assert_eq!(Release::parse(version).unwrap().nearest_known().to_string(), known);
        }
        for version in ["", "24", "24.5", "2024.11", "24.13", "24,11", "v24.11", "24.+1"] {
            assert_eq!(Release::parse(version), None, "{version}");
        }
    }
}
