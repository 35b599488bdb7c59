//! Numbers that a request may leave partly open.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Unset,
    /// Asked for, but not in a way that gives a number.
    Unknown,
    /// The number depends on the nodes that Slurm picks. It can show that a job is above a limit, but never
    /// that it is below one.
    AtLeast(u64),
    Is(u64),
}

impl Quantity {
    pub fn least(self) -> Option<u64> {
        match self {
            Self::AtLeast(number) | Self::Is(number) => Some(number),
            Self::Unset | Self::Unknown => None,
        }
    }

    pub(super) fn exact_if(is_exact: bool, number: u64) -> Self {
        if is_exact { Self::Is(number) } else { Self::AtLeast(number) }
    }

    pub(super) fn or_more(self) -> Self {
        self.least().map_or(self, Self::AtLeast)
    }

    pub(super) fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        match self {
            Self::AtLeast(number) => Self::AtLeast(change(number)),
            Self::Is(number) => Self::Is(change(number)),
            Self::Unset | Self::Unknown => self,
        }
    }
}

impl From<Option<u64>> for Quantity {
    fn from(number: Option<u64>) -> Self {
        number.map_or(Self::Unknown, Self::Is)
    }
}

#[derive(Clone, Copy)]
pub struct MinMax {
    pub min: u64,
    pub max: u64,
}

impl MinMax {
    pub fn exactly(number: u64) -> Self {
        Self { min: number, max: number }
    }

    pub fn is_exact(self) -> bool {
        self.min == self.max
    }

    pub fn times(self, other: Self) -> Self {
        Self { min: self.min.saturating_mul(other.min), max: self.max.saturating_mul(other.max) }
    }
}
