//! What a number in the site file measures.

use crate::slurm::options::Kind;
use crate::slurm::values::{UNLIMITED, size, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Time,
    Size,
    Count,
}

impl Unit {
    pub fn of(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Time => Some(Self::Time),
            Kind::Size => Some(Self::Size),
            Kind::Count | Kind::Positive | Kind::Nodes | Kind::Gpus => Some(Self::Count),
            Kind::Flag | Kind::Info | Kind::Text | Kind::List => None,
        }
    }

    pub fn spell(self, quantity: u64) -> String {
        match self {
            Self::Time => time::spell(quantity),
            _ if quantity == UNLIMITED => "unlimited".into(),
            Self::Size => size::spell(quantity),
            Self::Count => quantity.to_string(),
        }
    }
}
