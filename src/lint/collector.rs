//! Collects the findings of all checks, and limits how many of them are worked out.

use std::collections::{BTreeMap, BTreeSet};

use crate::findings::{Finding, Id, Scope};
use crate::request::{Origin, Setting};
use crate::slurm::release::Releases;

/// Each finding costs a pass over the script, and nobody reads a thousand of them.
const MOST_IN_A_GROUP: usize = 10;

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

pub struct Collector {
    /// The releases that the site may run.
    possible: Releases,
    /// The releases of which the findings that are being added are true.
    scope: Scope,
    groups: BTreeMap<(Id, Effect, Scope), Group>,
    closed_lines: BTreeSet<usize>,
}

/// Findings with the same id, effect and releases.
#[derive(Default)]
struct Group {
    findings: Vec<Finding>,
    left_out: usize,
}

impl Collector {
    pub fn new(possible: Releases) -> Self {
        let (groups, closed_lines) = Default::default();
        Self { possible, scope: Scope::Certain, groups, closed_lines }
    }

    /// Runs a check whose findings are true of `releases` alone, unless they would not be shown.
    /// Returns whether it ran.
    pub fn for_releases(&mut self, releases: Releases, check: impl FnOnce(&mut Self)) -> bool {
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
        let group = self.groups.entry((id, effect, self.scope)).or_default();
        if group.findings.len() < MOST_IN_A_GROUP {
            let stops_the_job = effect == Effect::StopsTheJob;
            let finding = describe(Finding { stops_the_job, ..Finding::new(id, "") });
            group.findings.push(finding.within(self.scope));
        } else {
            group.left_out += 1;
        }
    }

    /// Later checks skip a closed line, because whatever else seems wrong with it follows from what
    /// has been reported.
    pub fn close_line(&mut self, line: usize) {
        self.closed_lines.insert(line);
    }

    pub fn is_closed(&self, line: usize) -> bool {
        self.closed_lines.contains(&line)
    }

    pub fn has_closed_any(&self) -> bool {
        !self.closed_lines.is_empty()
    }

    /// Whether the setting stands on a closed line.
    pub fn has_closed(&self, setting: &Setting) -> bool {
        matches!(&setting.origin, Origin::Script(place) if self.is_closed(place.line))
    }

    pub fn into_findings(self) -> Vec<Finding> {
        let mut all = Vec::new();
        for Group { mut findings, left_out } in self.groups.into_values() {
            if let Some(last) = findings.last_mut().filter(|_| left_out > 0) {
                last.message += &format!(" (and {left_out} more like it)");
            }
            all.append(&mut findings);
        }
        all.sort_by_key(|finding| finding.excerpt().map(|excerpt| (excerpt.line, excerpt.column)));
        all
    }
}
