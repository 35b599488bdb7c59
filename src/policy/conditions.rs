//! Whether a rule applies to a job.

use bstr::BString;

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

/// To how many of the items of a list, such as `-p a,b`, a rule applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Applies {
    No,
    /// The rule's checks are made, but its defaults are not added.
    ToSomeItems,
    ToAllItems,
}

/// A rule applies only if `when` surely matches and `unless` surely does not, so that no job is rejected
/// for an amount that is not known.
pub fn applies(rule: &Rule, job: &Job<'_>) -> Result<Applies, Failure> {
    let Context { policy, verbosity, .. } = job.context;
    if policy.can_reject_by(rule) {
        return evaluate(rule, job);
    }
    // This rule cannot reject the job. So `id` is not run for a warning that nobody will see, and the job
    // goes on if `id` fails.
    if verbosity == Verbosity::Errors && rule.defaults.is_empty() && rule.needs_identity() {
        return Ok(Applies::No);
    }
    Ok(evaluate(rule, job).unwrap_or(Applies::No))
}

/// A list such as `-p a,b` is judged item by item, as if the job had asked for each item alone.
fn evaluate(rule: &Rule, job: &Job<'_>) -> Result<Applies, Failure> {
    // `when` needs every fact to match, and one fact that does not match is enough to cancel `unless`.
    let mut by_when = Applies::ToAllItems;
    let mut despite_unless = if rule.unless.is_empty() { Applies::ToAllItems } else { Applies::No };
    for fact in facts_to_test(rule) {
        let (value, is_set) = tested_value(fact, job)?;
        let (mut items, mut matching, mut not_exempt) = (0, 0, 0);
        let mut judge = |item: &Value| {
            items += 1;
            if truth(&rule.when, fact, item, is_set) == Truth::Yes {
                matching += 1;
                not_exempt += usize::from(truth(&rule.unless, fact, item, is_set) == Truth::No);
            }
        };
        match value {
            Value::Items(list) if list.len() > 1 => {
                list.into_iter().for_each(|item| judge(&Value::Items(vec![item])));
            }
            whole => judge(&whole),
        }
        let share = |count: usize| match count {
            0 => Applies::No,
            _ if count < items => Applies::ToSomeItems,
            _ => Applies::ToAllItems,
        };
        by_when = by_when.min(share(matching));
        despite_unless = despite_unless.max(share(not_exempt));
        if by_when == Applies::No {
            break;
        }
    }
    Ok(by_when.min(despite_unless))
}

/// Each fact once. The user's name and groups come last, since it takes a process to learn them.
fn facts_to_test(rule: &Rule) -> impl Iterator<Item = &Fact> {
    let distinct = move || {
        let is_new = |fact: &&Fact| rule.when.iter().all(|(earlier, _)| earlier != *fact);
        let of_unless = rule.unless.iter().map(|(fact, _)| fact).filter(is_new);
        rule.when.iter().map(|(fact, _)| fact).chain(of_unless)
    };
    distinct()
        .filter(|fact| !fact.is_identity())
        .chain(distinct().filter(|fact| fact.is_identity()))
}

/// The fact's value, and whether it is set. A job that names no partition has the one that Slurm will pick
/// as its value.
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
        (Pattern::Text { .. }, Value::Items(texts) | Value::Names(texts)) => {
            texts.iter().any(|text| pattern.matches(text)).into()
        }
        (Pattern::Text { .. }, Value::Unset) => Truth::No,
        (Pattern::Text { .. }, _) => Truth::Maybe,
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
