//! The checks of the site's own rules: require, forbid, allow, min, max and deny.

use bstr::ByteSlice;

use super::conditions::{Applies, Truth, applies, matches_any, within};
use super::fixes::{self, Goal};
use super::job::{Context, Job, Value};
use super::{gpu_fixes, node_size};
use crate::failure::Failure;
use crate::findings::{Finding, FindingId, Fix, Severity, Source};
use crate::request::{Component, Origin, Setting};
use crate::site::{Amount, Fact, Pattern, Rule, Unit};
use crate::slurm::Opt;
use crate::slurm::families::Family;
use crate::slurm::options::Argument;
use crate::slurm::values::Grammar;
use crate::text::{listed, nearest, shown};

/// Each trial checks every rule again.
const MOST_VALUES_TRIED: usize = 16;

/// `job` is the finished request, and `asked` the user's own.
pub fn findings(job: &Job<'_>, asked: &Component) -> Result<Vec<Finding>, Failure> {
    broken(job, asked, true)
}

fn broken(job: &Job<'_>, asked: &Component, tries_fixes: bool) -> Result<Vec<Finding>, Failure> {
    let mut rules = Vec::new();
    for rule in job.context.policy.rules.iter().filter(|rule| rule.has_checks()) {
        if applies(rule, job)? != Applies::No {
            rules.push(rule);
        }
    }
    let mut findings = Vec::new();
    for rule in &rules {
        match (Check { rule, job, peers: &rules, tries_fixes }).all(asked) {
            Ok(found) => findings.extend(found),
            Err(failure) if job.context.policy.can_reject_by(rule) => return Err(failure),
            Err(_) => {}
        }
    }
    Ok(findings)
}

#[derive(Clone, Copy)]
struct Check<'a> {
    rule: &'a Rule,
    job: &'a Job<'a>,
    /// All the rules that apply, whose limits a suggested value should keep too.
    peers: &'a [&'a Rule],
    /// False while a fix is being tried, so that trials do not nest.
    tries_fixes: bool,
}

impl<'a> Check<'a> {
    fn all(self, asked: &Component) -> Result<Vec<Finding>, Failure> {
        let Self { rule, job, .. } = self;
        let mut findings = Vec::from_iter(rule.deny.then(|| self.denial()));
        for fact in &rule.require {
            findings.extend(self.require(fact)?);
        }
        if !rule.forbid.is_empty() {
            let own = Job::new(job.context, asked, &[]);
            for fact in &rule.forbid {
                findings.extend(Check { job: &own, ..self }.forbid(fact)?);
            }
        }
        for (fact, patterns) in &rule.allow {
            findings.extend(self.allow(fact, patterns)?);
        }
        for (fact, min) in &rule.min {
            let finding = self.bound(fact, Goal::AtLeast(*min))?;
            findings.extend(finding.filter(|_| !job.may_reach(fact, *min)));
        }
        for (fact, max) in &rule.max {
            findings.extend(match fact {
                Fact::Amount(Amount::CpusPerGpu | Amount::MemPerGpu) => self.share(fact, *max)?,
                _ if fact.is_option(Opt::Time) => self.time(fact, *max)?,
                _ => self.bound(fact, Goal::AtMost(*max))?,
            });
        }
        Ok(findings)
    }

    fn finding(self, statement: String, fact: Option<&Fact>) -> Finding {
        let severity = self.rule.severity.unwrap_or(Severity::Error);
        let finding = Finding::named(
            FindingId::Rule(self.rule.id.clone()),
            severity,
            statement + &self.rule.conditions_in_words(),
        );
        Finding { advice: self.rule.message.clone(), ..finding }
            .at(fact.and_then(|fact| self.source(fact)))
    }

    fn setting(self, fact: &Fact) -> Option<&'a Setting> {
        let options = &self.job.options;
        match fact {
            Fact::Option(name, _) | Fact::Count(name) => options.given(*name),
            Fact::Amount(amount) => fixes::options_that_set(self.job, *amount).first().copied(),
            Fact::GpuType => options.settings().find(|setting| setting.gpus().has_type()),
            Fact::Workdir => options.given(Opt::Chdir),
            _ => None,
        }
    }

    fn source(self, fact: &Fact) -> Option<Source> {
        let Context { call, request, .. } = self.job.context;
        match fact {
            Fact::Variable(name) => Some(Source::Variable {
                name: name.as_str().into(),
                value: call.env.non_empty(name)?.clone(),
            }),
            _ => self.setting(fact).map(|setting| request.source(setting)),
        }
    }

    fn denial(self) -> Finding {
        let statement = match self.rule.severity {
            Some(Severity::Warning) => "take care".into(),
            _ => format!("not allowed on {}", shown(&self.job.context.profile.name)),
        };
        self.finding(
            statement,
            self.rule.when.iter().map(|(fact, _)| fact).find(|fact| self.source(fact).is_some()),
        )
    }

    fn require(self, fact: &Fact) -> Result<Option<Finding>, Failure> {
        if self.job.value(fact)? != Value::Unset {
            return Ok(None);
        }
        let fix = match fact {
            Fact::Option(name, kind) => {
                match self.job.context.call.table.get(*name) {
                    // The command has no such option, so nobody could comply.
                    None => return Ok(None),
                    Some(spec) if spec.argument == Argument::Required => {
                        Some(fixes::setting_to(self.job, *name, self.sample(fact, *kind)))
                    }
                    Some(_) => Some(Fix::Add(format!("--{name}").into())),
                }
            }
            Fact::Amount(Amount::Gpus | Amount::GpusPerNode | Amount::CpusPerGpu) => {
                Some(gpu_fixes::one_gpu(self.job))
            }
            Fact::Amount(Amount::ArraySize) => Some(fixes::setting_to(self.job, Opt::Array, "0")),
            Fact::Amount(Amount::MemPerNode | Amount::MemPerGpu) => {
                Some(fixes::setting_to(self.job, Opt::Mem, self.sample(fact, Grammar::Size)))
            }
            _ => None,
        };
        let finding = self.finding(format!("{} is required", fact.as_requirement()), None);
        // Slurm refuses two kinds of memory or CPU option together.
        let family = [Family::Memory.members(), Family::Cpu.members()]
            .into_iter()
            .find(|family| family.iter().any(|name| fact.is_option(*name)));
        Ok(Some(
            match (
                family.and_then(|family| {
                    family.iter().find_map(|name| self.job.options.given(*name))
                }),
                fix,
            ) {
                (Some(rival), Some(Fix::Add(word))) => {
                    finding.at(self.job.context.request.source(rival)).fix(Fix::Use(word))
                }
                (_, fix) => finding.fix(fix),
            },
        ))
    }

    /// A value to start from, within what the rules allow.
    fn sample(self, fact: &Fact, kind: Grammar) -> String {
        let allowed =
            self.peers.iter().flat_map(|rule| &rule.allow).find(|(allowed, _)| allowed == fact);
        if let Some(pattern) = allowed.and_then(|(_, patterns)| patterns.first()) {
            return instance(fact, pattern);
        }
        let Some(unit) = Unit::of(kind) else {
            return "NAME".into();
        };
        let bounds = |pick: fn(&Rule) -> &Vec<(Fact, u64)>| {
            self.peers
                .iter()
                .flat_map(move |rule| pick(rule))
                .filter(|(bounded, _)| bounded == fact)
                .map(|(_, bound)| *bound)
        };
        let usual = match unit {
            Unit::Time => 60,
            Unit::Size => 1024,
            Unit::Count => 1,
        };
        unit.spell(
            bounds(|rule| &rule.max).fold(bounds(|rule| &rule.min).fold(usual, u64::max), u64::min),
        )
    }

    fn forbid(self, fact: &Fact) -> Result<Option<Finding>, Failure> {
        let fix = match fact {
            Fact::Variable(name) => Some(Fix::Variable(name.as_str().into(), None)),
            _ => self.setting(fact).and_then(|setting| self.removal(fact, setting)),
        };
        let is_set = self.job.value(fact)? != Value::Unset;
        Ok(is_set.then(|| {
            self.finding(format!("{} is not allowed", fact.as_requirement()), Some(fact)).fix(fix)
        }))
    }

    /// Takes the fact out of the setting, and no more than that.
    fn removal(self, fact: &Fact, setting: &Setting) -> Option<Fix> {
        match fact {
            Fact::Amount(Amount::Gpus | Amount::GpusPerNode) => {
                fixes::without_gpus(self.job, setting)
            }
            Fact::GpuType => Some(gpu_fixes::with_type(
                self.job,
                setting,
                self.job.amounts.gpu_types.first()?,
                None,
            )),
            _ => fixes::removal(setting),
        }
    }

    fn allow(self, fact: &Fact, patterns: &[Pattern]) -> Result<Option<Finding>, Failure> {
        let value = self.job.value(fact)?;
        let is_refused = |value: &Value| matches_any(patterns, value) == Truth::No;
        let finding = |found: String| {
            let statement =
                format!("{fact} is {found}, but must be {}", fact.alternatives(patterns));
            self.finding(statement, Some(fact))
        };
        Ok(match &value {
            Value::Number { least, .. } if is_refused(&value) => {
                let numbers = patterns.iter().filter_map(|pattern| match pattern {
                    Pattern::Number(number) => Some(*number),
                    Pattern::Text(_) => None,
                });
                let nearest = numbers.min_by_key(|number| number.abs_diff(*least));
                nearest.map(|number| {
                    self.mended(finding(fact.spell(*least)), fact, Goal::Exactly(number))
                })
            }
            Value::Names(names) if is_refused(&value) => Some(finding(listed(names))),
            Value::Items(items) => {
                let (refused, kept): (Vec<_>, Vec<_>) =
                    items.iter().partition(|item| is_refused(&Value::Items(vec![(*item).clone()])));
                refused.first().map(|first| {
                    let meant = self.best_allowed(fact, patterns, first);
                    let fix = match fact {
                        Fact::Option(name, _) if !kept.is_empty() => {
                            Some(fixes::setting_to(self.job, *name, bstr::join(",", kept)))
                        }
                        Fact::Option(name, _) => Some(fixes::setting_to(self.job, *name, meant)),
                        Fact::GpuType => self.setting(fact).map(|setting| {
                            gpu_fixes::with_type(self.job, setting, first, Some(&meant))
                        }),
                        Fact::Workdir => Some(fixes::setting_to(self.job, Opt::Chdir, meant)),
                        _ => None,
                    };
                    finding(format!("\"{}\"", listed(&refused))).fix(fix)
                })
            }
            _ => None,
        })
    }

    /// The nearest to what was written, among the allowed values that break the fewest other rules.
    fn best_allowed(self, fact: &Fact, patterns: &[Pattern], written: &[u8]) -> String {
        let mut values: Vec<String> =
            patterns.iter().map(|pattern| instance(fact, pattern)).collect();
        if let Some(setting) = self.setting(fact).filter(|_| {
            self.tries_fixes
                && matches!(fact, Fact::Option(..))
                && values.len() <= MOST_VALUES_TRIED
        }) {
            let errors = |value: &String| {
                let trial = Job::new(
                    self.job.context,
                    &self.job.options,
                    &[setting.with_value(value.as_str())],
                );
                broken(&trial, &Component::default(), false)
                    .map_or(0, |found| found.iter().filter(|finding| finding.is_error()).count())
            };
            let fewest = values.iter().map(errors).min();
            values.retain(|value| Some(errors(value)) == fewest);
        }
        nearest(&written.to_str_lossy(), values).unwrap_or_default()
    }

    /// A job is never given less than its `--time-min`, so a limit on the time is one on that too.
    fn time(self, time: &Fact, max: u64) -> Result<Option<Finding>, Failure> {
        let time_min = Fact::Option(Opt::TimeMin, Grammar::Time);
        let is_users = |setting: &Setting| !matches!(setting.origin, Origin::Site(_));
        if !self.setting(time).is_some_and(is_users)
            && let Some(finding) = self.bound(&time_min, Goal::AtMost(max))?
        {
            let is_reported = self.rule.max_of(&time_min).is_some_and(|own| own <= max);
            return Ok((!is_reported).then_some(finding));
        }
        self.bound(time, Goal::AtMost(max))
    }

    /// A cap on what goes with each GPU, which depends on how many nodes the tasks take.
    fn share(self, fact: &Fact, max: u64) -> Result<Option<Finding>, Failure> {
        let cap = |amount| {
            let fact = Fact::Amount(amount);
            let of_peers = || self.peers.iter().filter_map(|rule| rule.max_of(&fact)).min();
            self.rule.max_of(&fact).or_else(of_peers)
        };
        let packed = self.job.packed_on(node_size::guess(self.job, cap));
        let finding = Check { job: &packed, ..self }.bound(fact, Goal::AtMost(max))?;
        if within(&self.job.value(fact)?, 0, Some(max)) == Truth::No {
            return Ok(finding);
        }
        Ok(finding.map(|finding| {
            finding.aside(
                "or give --nodes, as Slurm otherwise packs the tasks on as few nodes as it can",
            )
        }))
    }

    fn bound(self, fact: &Fact, goal: Goal) -> Result<Option<Finding>, Failure> {
        let value = match fact {
            Fact::Amount(amount) => goal.measure(&self.job.amounts, *amount).into(),
            _ => self.job.value(fact)?,
        };
        let (truth, side, limit) = match goal {
            Goal::AtLeast(min) => (within(&value, min, None), "below the minimum", min),
            Goal::AtMost(max) | Goal::Exactly(max) => {
                (within(&value, 0, Some(max)), "above the limit", max)
            }
        };
        let (Truth::No, Value::Number { least, is_exact }) = (truth, value) else {
            return Ok(None);
        };
        let hedge = if is_exact { "" } else { "at least " };
        let statement =
            format!("{fact} is {hedge}{}, {side} of {}", fact.spell(least), fact.spell(limit));
        Ok(Some(self.mended(self.finding(statement, None), fact, goal)))
    }

    /// Points at the option to blame for a quantity, with the change that brings it within the goal.
    fn mended(self, finding: Finding, fact: &Fact, goal: Goal) -> Finding {
        let (Goal::AtMost(limit) | Goal::AtLeast(limit) | Goal::Exactly(limit)) = goal;
        let (culprit, fix) = match (fact, self.setting(fact)) {
            (
                Fact::Option(..)
                | Fact::Amount(Amount::Gpus | Amount::GpusPerNode | Amount::ArraySize),
                Some(setting),
            ) if limit == 0 => (Some(setting), self.removal(fact, setting)),
            // Only the user knows which items to drop or to add.
            (Fact::Count(_), setting) => (setting, None),
            (Fact::Amount(amount), _) => {
                let change = fixes::resize(self.job, *amount, goal);
                (change.culprit, change.fix)
            }
            (Fact::Option(name, _), Some(setting)) if matches!(goal, Goal::AtMost(_)) => {
                let value = fact.spell(fixes::lowest_maximum(self.job, *name, limit));
                (Some(setting), Some(fixes::setting_to(self.job, *name, value)))
            }
            (_, setting) => (
                setting,
                setting.map(|setting| fixes::setting_to(self.job, setting.name, fact.spell(limit))),
            ),
        };
        finding.at(culprit.map(|setting| self.job.context.request.source(setting))).fix(fix)
    }
}

/// Something that the pattern matches.
fn instance(fact: &Fact, pattern: &Pattern) -> String {
    match pattern {
        Pattern::Text(text) => text.replace('*', "NAME").replace('?', "X"),
        Pattern::Number(number) => fact.spell(*number),
    }
}
