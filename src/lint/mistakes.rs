//! Gathers findings, and bounds how many are worked out.

use std::collections::{BTreeMap, BTreeSet};

use crate::findings::{Finding, Id, Scope};
use crate::request::{Origin, Setting};
use crate::slurm::release::Releases;

/// Each finding costs a pass over the script, and nobody reads a thousand of them.
const MOST_OF_A_KIND: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    StopsTheJob,
    /// The job runs, but not as it was meant to.
    Silent,
}

impl Effect {
    pub fn stopping_if(is_refused: bool) -> Self {
        if is_refused { Self::StopsTheJob } else { Self::Silent }
    }
}

pub struct Mistakes {
    /// The releases that the site may run.
    possible: Releases,
    /// That of the findings that are added now.
    scope: Scope,
    kinds: BTreeMap<(Id, Effect, Scope), Kind>,
    settled_lines: BTreeSet<usize>,
}

#[derive(Default)]
struct Kind {
    findings: Vec<Finding>,
    left_out: usize,
}

impl Mistakes {
    pub fn new(possible: Releases) -> Self {
        let (kinds, settled_lines) = Default::default();
        Self { possible, scope: Scope::Certain, kinds, settled_lines }
    }

    /// Runs a check whose findings are true of `releases` alone, unless they would not be shown.
    /// Returns whether it ran.
    pub fn on(&mut self, releases: Releases, check: impl FnOnce(&mut Self)) -> bool {
        let Some(scope) = Scope::of(releases, self.possible) else {
            return false;
        };
        let outer = self.scope;
        if scope != Scope::Certain {
            self.scope = scope;
        }
        check(self);
        self.scope = outer;
        true
    }

    /// Whether the site surely runs one of `releases`.
    pub fn is_certain(&self, releases: Releases) -> bool {
        Scope::of(releases, self.possible) == Some(Scope::Certain)
    }

    /// `describe` fills in the finding, and is called only if that will be shown.
    pub fn add(&mut self, id: Id, effect: Effect, describe: impl FnOnce(Finding) -> Finding) {
        let kind = self.kinds.entry((id, effect, self.scope)).or_default();
        if kind.findings.len() < MOST_OF_A_KIND {
            let stops_the_job = effect == Effect::StopsTheJob;
            let finding = describe(Finding { stops_the_job, ..Finding::new(id, "") });
            kind.findings.push(finding.within(self.scope));
        } else {
            kind.left_out += 1;
        }
    }

    /// Whatever else seems wrong with this line follows from what has been reported.
    pub fn settle(&mut self, line: usize) {
        self.settled_lines.insert(line);
    }

    pub fn is_settled(&self, line: usize) -> bool {
        self.settled_lines.contains(&line)
    }

    pub fn has_settled_any(&self) -> bool {
        !self.settled_lines.is_empty()
    }

    pub fn has_settled(&self, setting: &Setting) -> bool {
        matches!(&setting.origin, Origin::Script(place) if self.is_settled(place.line))
    }

    pub fn into_findings(self) -> Vec<Finding> {
        let mut all = Vec::new();
        for Kind { mut findings, left_out } in self.kinds.into_values() {
            if let Some(last) = findings.last_mut().filter(|_| left_out > 0) {
                last.message += &format!(" (and {left_out} more like it)");
            }
            all.append(&mut findings);
        }
        all.sort_by_key(|finding| finding.excerpt().map(|excerpt| (excerpt.line, excerpt.column)));
        all
    }
}
