//! Finds an `allow` of partitions that a job gets round by naming none.

use wildmatch::WildMatch;

use super::facts::Fact;
use super::policy::Policy;
use super::reader::Reader;
use super::rules::{Pattern, Predicate, Rule};
use crate::findings::Severity;
use crate::slurm::Opt;
use crate::text::shown;

const COMMANDS: [&str; 3] = ["sbatch", "srun", "salloc"];

pub fn doubt_open_allows(policy: &Policy, reader: &mut Reader) {
    if policy.partition_in_defaults().is_some() {
        return;
    }
    let marked = policy.slurm_default_partition().map(|partition| partition.name.as_str());
    for rule in &policy.rules {
        let Some((_, allowed)) = rule.allow.iter().find(|(fact, _)| fact.is_option(Opt::Partition))
        else {
            continue;
        };
        // Only `*` matches the empty name, and it allows whichever partition Slurm picks.
        if matches(allowed, marked.unwrap_or_default()) {
            continue;
        }
        let is_open = |command: &&str| {
            let job = Unnamed { command, marked };
            job.conditions(rule).is_some_and(|own| !job.is_caught(policy, rule, &own))
        };
        if COMMANDS.iter().any(is_open) {
            let place = marked.map_or("Slurm's default partition".into(), shown);
            reader.doubt(
                rule.allow_span.clone(),
                format!("a job that names no partition passes this, and runs in {place}"),
                "add require = \"partition\" to the rule, or give partition a default",
            );
        }
    }
}

/// A job that names no partition, of which nothing else is known but its command.
struct Unnamed<'a> {
    command: &'a str,
    marked: Option<&'a str>,
}

/// The tests of a rule that the job leaves undecided. An empty `unless` exempts nobody.
struct Conditions<'r> {
    when: Vec<&'r (Fact, Predicate)>,
    unless: Vec<&'r (Fact, Predicate)>,
}

impl Unnamed<'_> {
    /// Whether every such job under `rule`, whose conditions are `own`, is given a partition or is stopped.
    fn is_caught(&self, policy: &Policy, rule: &Rule, own: &Conditions<'_>) -> bool {
        let catches = |other: &&Rule| {
            let objects =
                other.deny || other.require.iter().any(|fact| fact.is_option(Opt::Partition));
            let warns = |rule: &Rule| rule.severity == Some(Severity::Warning);
            objects && (warns(rule) || !warns(other))
                || other.defaults.iter().any(|default| default.name == Opt::Partition)
        };
        // Of each such rule, what it asks beyond `own`.
        let further = policy.rules.iter().filter(catches).filter_map(|other| {
            let mut theirs = self.conditions(other)?;
            theirs.when.retain(|test| !own.when.contains(test));
            if !own.unless.is_empty() && own.unless.iter().all(|test| theirs.unless.contains(test))
            {
                theirs.unless.clear();
            }
            Some(theirs)
        });
        let (everyone_but, only): (Vec<_>, Vec<_>) =
            further.partition(|theirs| theirs.when.is_empty());
        // Two rules can share the jobs between them, one `unless` a condition and one `when` it.
        everyone_but.iter().any(|first| {
            first.unless.is_empty()
                || only.iter().any(|second| second.unless.is_empty() && second.when == first.unless)
        })
    }

    /// `None` if the rule cannot apply.
    fn conditions<'r>(&self, rule: &'r Rule) -> Option<Conditions<'r>> {
        let undecided = |tests: &'r [(Fact, Predicate)]| {
            let may_match = tests.iter().all(|test| self.passes(test) != Some(false));
            may_match.then(|| tests.iter().filter(|test| self.passes(test).is_none()).collect())
        };
        let unless: Option<Vec<_>> = undecided(&rule.unless).filter(|_| !rule.unless.is_empty());
        if unless.as_ref().is_some_and(Vec::is_empty) {
            return None;
        }
        Some(Conditions { when: undecided(&rule.when)?, unless: unless.unwrap_or_default() })
    }

    fn passes(&self, (fact, test): &(Fact, Predicate)) -> Option<bool> {
        match test {
            Predicate::AnyOf(patterns) if *fact == Fact::Command => {
                Some(matches(patterns, self.command))
            }
            Predicate::AnyOf(patterns) if fact.is_option(Opt::Partition) => {
                Some(self.marked.is_some_and(|name| matches(patterns, name)))
            }
            Predicate::Set(is_set) if fact.is_option(Opt::Partition) => Some(!is_set),
            _ => None,
        }
    }
}

fn matches(patterns: &[Pattern], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| matches!(pattern, Pattern::Text(text) if WildMatch::new(text).matches(name)))
}
