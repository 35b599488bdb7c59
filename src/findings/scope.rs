//! Decides whether and how a finding is shown that is true of only some of Slurm's releases.

use super::finding::Finding;
use super::id::Severity;
use crate::slurm::release::{Release, Releases};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// It is true whichever release the site runs.
    Certain,
    /// It is true from the first of these to the second, and the site may run another.
    Between(Release, Release),
}

impl Scope {
    /// `None` if the finding is not to be shown. `possible` are the releases that the site may run.
    pub fn of(true_of: Releases, possible: Releases) -> Option<Self> {
        let (first, last) = (true_of.first.max(possible.first), true_of.last.min(possible.last));
        if (Releases { first, last }) == possible {
            return Some(Self::Certain);
        }
        // Few sites still run 22.05, so what is true of it alone would mostly be noise.
        (first <= last && last > Release::V22_05).then_some(Self::Between(first, last))
    }
}

/// Names the releases for a message, as in "Slurm 23.02 and later".
pub fn in_words(Releases { first, last }: Releases) -> String {
    match (first, last) {
        (_, Release::NEWEST) => format!("Slurm {first} and later"),
        (Release::OLDEST, _) => format!("Slurm {last} and earlier"),
        _ if first == last => format!("Slurm {first}"),
        _ => format!("Slurm {first} to {last}"),
    }
}

impl Finding {
    /// A finding that may not be true here names its releases, and is only a warning.
    pub fn within(self, scope: Scope) -> Self {
        let Scope::Between(first, last) = scope else {
            return self;
        };
        Self {
            message: format!("in {}, {}", in_words(Releases { first, last }), self.message),
            severity: Severity::Warning,
            stops_the_job: false,
            depends_on_release: true,
            ..self
        }
    }
}
