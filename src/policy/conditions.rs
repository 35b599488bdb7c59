//! Whether a rule applies to a job.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};
use wildmatch::WildMatch;

use super::job::{Context, Job, Value};
use super::plan::Verbosity;
use crate::failure::Failure;
use crate::site::{Condition, Fact, Pattern, Predicate, Rule};
use crate::slurm::Opt;

/// Ordered so that "and" is the minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Truth {
    fn from(value: bool) -> Self {
        if value { Self::Yes } else { Self::No }
    }
}

/// For how many of the items of a list, such as `-p a,b`, a rule holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Applies {
    No,
    /// Enough for the rule's checks.
    ToSomeItems,
    /// Needed for its defaults.
    ToAllItems,
}

/// A rule holds only where `when` surely does and `unless` surely does not: doubt never rejects a job.
pub fn applies(rule: &Rule, job: &Job<'_>) -> Result<Applies, Failure> {
    let Context { policy, verbosity, .. } = job.context;
    if policy.can_reject_by(rule) {
        return evaluate(rule, job);
    }
    // No job waits for `id` over a warning that nobody sees, and none is stopped when `id` fails.
    if verbosity == Verbosity::Errors && rule.defaults.is_empty() && rule.needs_identity() {
        return Ok(Applies::No);
    }
    Ok(evaluate(rule, job).unwrap_or(Applies::No))
}

fn evaluate(rule: &Rule, job: &Job<'_>) -> Result<Applies, Failure> {
    let mut facts: Vec<&Fact> = rule.facts_tested().collect();
    // Names cost a process, so they come last, when nothing else has ruled the rule out.
    facts.sort_by_key(|fact| fact.is_identity());

    // The distinct values of (`when`, `unless`) over every choice of one item for each fact.
    let mut outcomes = BTreeSet::from([(Truth::Yes, Truth::from(!rule.unless.is_empty()))]);
    for (position, fact) in facts.iter().enumerate() {
        if facts.iter().take(position).any(|earlier| earlier == fact) {
            continue;
        }
        let (value, is_set) = tested_value(fact, job)?;
        let pair = |item: &Value| {
            (truth(&rule.when, fact, item, is_set), truth(&rule.unless, fact, item, is_set))
        };
        let own: BTreeSet<_> = match value {
            Value::Items(items) if !items.is_empty() => {
                items.into_iter().map(|item| pair(&Value::Items(vec![item]))).collect()
            }
            whole => BTreeSet::from([pair(&whole)]),
        };
        outcomes = outcomes
            .iter()
            .flat_map(|so_far| own.iter().map(|new| (so_far.0.min(new.0), so_far.1.min(new.1))))
            .collect();
        if outcomes.iter().all(|(when, _)| *when != Truth::Yes) {
            return Ok(Applies::No);
        }
    }
    Ok(match (outcomes.contains(&(Truth::Yes, Truth::No)), outcomes.len()) {
        (false, _) => Applies::No,
        (true, 1) => Applies::ToAllItems,
        (true, _) => Applies::ToSomeItems,
    })
}

/// Conditions can match the partition that Slurm will pick, though it is not set.
fn tested_value(fact: &Fact, job: &Job<'_>) -> Result<(Value, bool), Failure> {
    let value = job.value(fact)?;
    if value != Value::Unset {
        return Ok((value, true));
    }
    let implied = match job.partitions() {
        _ if !fact.is_option(Opt::Partition) => Value::Unset,
        names if !names.is_empty() => Value::Items(names.into_iter().map(BString::from).collect()),
        _ if job.options.given(Opt::Reservation).is_some() => Value::Unknown,
        _ => Value::Unset,
    };
    Ok((implied, false))
}

fn truth(condition: &Condition, fact: &Fact, value: &Value, is_set: bool) -> Truth {
    let passes = |test: &Predicate| match test {
        Predicate::Set(wanted) => (is_set == *wanted).into(),
        Predicate::AnyOf(patterns) => matches_any(patterns, value),
        Predicate::Range { min, max } => within(value, min.unwrap_or(0), *max),
    };
    condition
        .iter()
        .filter(|(tested, _)| tested == fact)
        .map(|(_, test)| passes(test))
        .min()
        .unwrap_or(Truth::Yes)
}

/// Whether some item or name matches some pattern.
pub fn matches_any(patterns: &[Pattern], value: &Value) -> Truth {
    let matches = |pattern: &Pattern| match (pattern, value) {
        (Pattern::Number(number), _) => within(value, *number, Some(*number)),
        (Pattern::Text(pattern), Value::Items(texts) | Value::Names(texts)) => {
            let pattern = WildMatch::new(pattern);
            texts.iter().any(|text| pattern.matches(&text.to_str_lossy())).into()
        }
        (Pattern::Text(_), Value::Unset) => Truth::No,
        (Pattern::Text(_), _) => Truth::Maybe,
    };
    patterns.iter().map(matches).max().unwrap_or(Truth::No)
}

pub fn within(value: &Value, min: u64, max: Option<u64>) -> Truth {
    match *value {
        Value::Unset => Truth::No,
        Value::Number { least, .. } if max.is_some_and(|max| least > max) => Truth::No,
        Value::Number { least, is_exact: true } => (least >= min).into(),
        Value::Number { least, .. } if least >= min && max.is_none() => Truth::Yes,
        _ => Truth::Maybe,
    }
}
