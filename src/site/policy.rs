//! What a profile adds to new jobs and demands of them, with all that it inherits.

use std::collections::HashSet;

use super::Site;
use super::defaults::{self, DefaultOption};
use super::partitions::{self, Partition};
use super::profile::{KEYS, Profile, bears_on_route};
use super::reader::Reader;
use super::rules::{self, Rule};
use super::unnamed_partition;
use crate::failure::{Diagnostic, Failure};
use crate::findings::{Id, Severity};
use crate::slurm::Opt;

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub description: Option<String>,
    pub help: Option<String>,
    /// `enforce = false`: errors become warnings.
    pub only_warns: bool,
    require_gpu: Option<bool>,
    /// A profile's own come before those that it inherits, here and in `rules`.
    pub defaults: Vec<DefaultOption>,
    pub partitions: Vec<Partition>,
    pub rules: Vec<Rule>,
}

impl Policy {
    /// The rule that adjusts a built-in finding.
    pub fn adjustment(&self, id: Id) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.adjusts == Some(id))
    }

    /// A rule for `gpu-required` turns the check on, though beside `require-gpu = false` only if it says where.
    pub fn requires_gpu(&self) -> bool {
        let rule = self.adjustment(Id::GpuRequired);
        rule.is_some_and(|rule| !rule.when.is_empty()) || self.require_gpu.unwrap_or(rule.is_some())
    }

    /// False for a rule that only warns or only gives defaults.
    pub fn can_reject_by(&self, rule: &Rule) -> bool {
        let own = rule.has_checks().then_some(Severity::Error);
        let usual = rule.adjusts.map(Id::severity).or(own);
        !self.only_warns
            && usual.is_some_and(|usual| rule.severity.unwrap_or(usual) == Severity::Error)
    }

    pub fn partition(&self, name: &[u8]) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.name.as_bytes() == name)
    }

    /// The one that Slurm picks by itself.
    pub fn slurm_default_partition(&self) -> Option<&Partition> {
        self.partitions.iter().find(|partition| partition.is_default)
    }

    /// The one that the profile's `defaults` add.
    pub fn partition_in_defaults(&self) -> Option<&str> {
        self.defaults.iter().find(|default| default.name == Opt::Partition)?.value.as_deref()
    }
}

impl Site<'_> {
    /// Fails for any mistake in it, so that a policy is never half applied.
    pub fn policy(&self, profile: &Profile) -> Result<Policy, Failure> {
        let mut reader = Reader::default();
        let policy = self.read_policy(&profile.name, &mut reader);
        self.file.unless_mistaken(reader).map(|()| policy)
    }

    /// Validates every profile and the tests. Returns what is legal but probably not meant.
    pub fn validate(&self) -> Result<Vec<Diagnostic>, Failure> {
        let mut all = Reader { doubts: self.accidental_profiles(), ..Reader::default() };
        for name in self.profile_names() {
            let mut reader = Reader::default();
            self.read_profile(name, &mut reader);
            let policy = self.read_policy(name, &mut reader);
            unnamed_partition::doubt_open_allows(&policy, &mut reader);
            all.mistakes.append(&mut reader.mistakes);
            all.doubts.append(&mut reader.doubts);
        }
        self.read_cases(&mut all);
        let doubts = std::mem::take(&mut all.doubts);
        self.file.unless_mistaken(all).map(|()| self.file.diagnostics(doubts))
    }

    fn read_policy(&self, name: &str, reader: &mut Reader) -> Policy {
        let mut policy = Policy::default();
        let (mut enforce, mut partition_tables) = (None, Vec::new());
        let (mut options_seen, mut ids_seen) = (HashSet::new(), HashSet::new());
        for layer in self.lineage(name, reader) {
            for (key, node) in reader.some_keys(layer, &KEYS, |key| !bears_on_route(key)) {
                match key {
                    "description" => policy.description = policy.description.or(reader.text(node)),
                    "help" => policy.help = policy.help.or(reader.text(node)),
                    "enforce" => enforce = enforce.or(reader.boolean(node)),
                    "require-gpu" => {
                        policy.require_gpu = policy.require_gpu.or(reader.boolean(node))
                    }
                    "partitions" => partition_tables.push(node),
                    "defaults" => {
                        let defaults =
                            defaults::read(node, &self.slurm.plugins, reader).into_iter();
                        policy.defaults.extend(
                            defaults
                                .filter(|(name, _)| options_seen.insert(name.clone()))
                                .filter_map(|(_, default)| default),
                        );
                    }
                    _ => {
                        let rules = rules::read(node, &self.slurm.plugins, reader).into_iter();
                        policy.rules.extend(rules.filter(|rule| ids_seen.insert(rule.id.clone())));
                    }
                }
            }
        }
        policy.only_warns = enforce == Some(false);
        policy.partitions = partitions::read(partition_tables.into_iter().rev(), reader);
        policy
    }
}
