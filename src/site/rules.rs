//! A profile's `[[rules]]`.

use std::collections::HashSet;
use std::ops::Range;

use toml::de::DeValue;

use super::defaults::{self, DefaultOption};
use super::facts::{Amount, Fact};
use super::reader::{Node, Reader, boolean_meant, items};
use crate::findings::{Id, Severity};
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::options::OptionSpec;
use crate::slurm::values::Grammar;
use crate::text::{is_unprintable, misspelt, shown};

const KEYS: [&str; 12] = [
    "id", "when", "unless", "severity", "message", "defaults", "require", "forbid", "allow", "min",
    "max", "deny",
];
/// A rule with no other keys adjusts the built-in finding of its id. Any other is the site's own, whatever
/// its id, so that a new built-in finding never changes the meaning of a site file.
const ADJUSTING_KEYS: [&str; 5] = ["id", "when", "unless", "severity", "message"];

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub id: String,
    /// The built-in finding whose conditions, severity and message this rule supplies.
    pub adjusts: Option<Id>,
    pub when: Condition,
    pub unless: Condition,
    pub defaults: Vec<DefaultOption>,
    pub require: Vec<Fact>,
    pub forbid: Vec<Fact>,
    pub allow: Vec<(Fact, Vec<Pattern>)>,
    /// Where the file has `allow`.
    pub allow_span: Range<usize>,
    pub min: Vec<(Fact, u64)>,
    pub max: Vec<(Fact, u64)>,
    pub deny: bool,
    pub severity: Option<Severity>,
    pub message: Option<String>,
}

pub type Condition = Vec<(Fact, Predicate)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Predicate {
    Set(bool),
    AnyOf(Vec<Pattern>),
    Range { min: Option<u64>, max: Option<u64> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// With `*` and `?`.
    Text(String),
    Number(u64),
}

impl Rule {
    pub fn has_checks(&self) -> bool {
        self.deny
            || !(self.require.is_empty()
                && self.forbid.is_empty()
                && self.allow.is_empty()
                && self.min.is_empty()
                && self.max.is_empty())
    }

    pub fn max_of(&self, fact: &Fact) -> Option<u64> {
        self.max.iter().find(|(bounded, _)| bounded == fact).map(|(_, max)| *max)
    }

    pub fn needs_identity(&self) -> bool {
        let allowed = self.allow.iter().map(|(fact, _)| fact);
        self.facts_tested()
            .chain(allowed)
            .chain(&self.require)
            .chain(&self.forbid)
            .any(Fact::is_identity)
    }

    pub fn tests_partition(&self) -> bool {
        self.facts_tested().any(|fact| fact.is_option(Opt::Partition))
    }

    pub fn facts_tested(&self) -> impl Iterator<Item = &Fact> {
        self.when.iter().chain(&self.unless).map(|(fact, _)| fact)
    }
}

pub fn read(node: &Node<'_>, plugins: &[OptionSpec], reader: &mut Reader) -> Vec<Rule> {
    let mut ids = HashSet::new();
    let nodes = reader.tables(node);
    nodes.iter().filter_map(|node| RuleReader { plugins, reader }.rule(node, &mut ids)).collect()
}

struct RuleReader<'a> {
    plugins: &'a [OptionSpec],
    reader: &'a mut Reader,
}

impl RuleReader<'_> {
    fn rule(&mut self, node: &Node<'_>, ids: &mut HashSet<String>) -> Option<Rule> {
        let earlier_mistakes = self.reader.mistakes.len();
        let entries = self.reader.keys(node, &KEYS);
        let mut rule = Rule::default();
        for &(key, value) in &entries {
            match key {
                "id" => rule.id = self.id(value, ids).unwrap_or_default(),
                "when" => rule.when = self.each_fact(value, key, Self::test),
                "unless" => rule.unless = self.each_fact(value, key, Self::test),
                "defaults" => {
                    rule.defaults = defaults::read(value, self.plugins, self.reader)
                        .into_iter()
                        .filter_map(|(_, default)| default)
                        .collect()
                }
                "require" => rule.require = self.facts(value, key),
                "forbid" => rule.forbid = self.facts(value, key),
                "allow" => {
                    rule.allow = self.each_fact(value, key, Self::patterns);
                    rule.allow_span = value.span();
                }
                "min" => rule.min = self.each_fact(value, key, Self::bound),
                "max" => rule.max = self.each_fact(value, key, Self::bound),
                "deny" => rule.deny = self.reader.boolean(value) == Some(true),
                "severity" => {
                    rule.severity = self.reader.choice(
                        value,
                        &[("error", Severity::Error), ("warning", Severity::Warning)],
                    )
                }
                _ => rule.message = self.reader.text(value),
            }
        }

        let entry = |wanted: fn(&str) -> bool| {
            entries.iter().find(|(key, _)| wanted(key)).map(|(_, value)| *value)
        };
        let acts = entry(|key| !ADJUSTING_KEYS.contains(&key)).is_some();
        rule.adjusts = Id::named(&rule.id).filter(|_| !acts);
        if self.reader.mistakes.len() > earlier_mistakes {
            None
        } else if rule.id.is_empty() {
            self.reader.refuse(
                node,
                "the rule has no id",
                "add id = \"NAME\", which names its finding",
            )
        } else if rule.adjusts.is_some_and(Id::guards_the_route) {
            let message =
                format!("{} keeps jobs from the wrong cluster, and cannot be adjusted", rule.id);
            self.reader.refuse(entry(|key| key == "id")?, message, "remove the rule")
        } else if rule.adjusts.is_none() && !acts {
            let message = format!("the rule {} does nothing", shown(&rule.id));
            let help = match misspelt(&rule.id, Id::ALL.iter().map(|id| id.name())) {
                Some(id) => format!("write \"{id}\" to adjust that built-in finding"),
                None => "add defaults, require, forbid, allow, min, max or deny".into(),
            };
            self.reader.refuse(entry(|key| key == "id")?, message, help)
        } else if rule.defaults.iter().any(|default| default.name == Opt::Partition)
            && rule.tests_partition()
        {
            self.reader.refuse(
                entry(|key| key == "defaults")?,
                "a rule that picks the partition cannot test it",
                "split it into two rules",
            )
        } else if let Some((fact, _)) = rule
            .min
            .iter()
            .find(|(fact, min)| rule.max.iter().any(|(other, max)| other == fact && max < min))
        {
            self.reader.refuse(
                entry(|key| key == "min")?,
                format!("the min of {fact} is above its max"),
                "swap them",
            )
        } else {
            Some(rule)
        }
    }

    fn id(&mut self, node: &Node<'_>, ids: &mut HashSet<String>) -> Option<String> {
        let id = self.reader.text(node)?;
        if id.is_empty() || id.contains(|c: char| c.is_whitespace() || is_unprintable(c)) {
            self.reader.refuse(
                node,
                format!("\"{}\" cannot be an id", shown(id)),
                "write one word, such as \"cpu-share\"",
            )
        } else if !ids.insert(id.clone()) {
            self.reader.refuse(
                node,
                format!("this profile has a rule {} already", shown(id)),
                "give each rule an id of its own",
            )
        } else {
            Some(id)
        }
    }

    fn fact(&mut self, name: &str, span: Range<usize>, key: &str) -> Option<Fact> {
        let fact = Fact::read(name, span.clone(), self.plugins, self.reader)?;
        // Only the option can be forbidden, or required where the amount is always set.
        let means_the_amount = match key {
            "forbid" => name == "gpus",
            "require" => name.starts_with("gpus"),
            _ => true,
        };
        if means_the_amount
            && matches!(fact, Fact::Option(..))
            && Fact::named(&format!("job.{name}"), &[]).is_some()
        {
            let message = format!(
                "{name} is the option --{name} alone, and jobs can ask for the same in other words"
            );
            self.reader.doubt(span, message, format!("write job.{name}"));
        } else if key == "forbid" && fact.is_always_set() {
            self.reader.doubt(
                span,
                format!("{name} is always set, so no job can pass"),
                "forbid an option, or use max or allow",
            );
        }
        Some(fact)
    }

    fn facts(&mut self, node: &Node<'_>, key: &str) -> Vec<Fact> {
        let read = |item: &Node<'_>| {
            let name = self.reader.text(item)?;
            self.fact(&name, item.span(), key)
        };
        items(node).iter().filter_map(read).collect()
    }

    /// TOML turns `job.gpus = 1` into a table `job`, which this undoes.
    fn each_fact<T>(
        &mut self,
        node: &Node<'_>,
        key: &str,
        read: fn(&mut Self, &Fact, &Node<'_>) -> Option<T>,
    ) -> Vec<(Fact, T)> {
        let mut entries = Vec::new();
        for (name, value) in self.reader.table(node).into_iter().flatten() {
            match (name.get_ref().as_ref(), value.get_ref()) {
                (prefix @ ("job" | "env" | "count"), DeValue::Table(inner)) => {
                    entries.extend(inner.iter().map(|(name, value)| {
                        (format!("{prefix}.{}", name.get_ref()), name.span(), value)
                    }));
                }
                (plain, _) => entries.push((plain.into(), name.span(), value)),
            }
        }
        let entry = |(name, span, value): (String, _, _)| {
            let fact = self.fact(&name, span, key)?;
            read(self, &fact, value).map(|read| (fact, read))
        };
        entries.into_iter().filter_map(entry).collect()
    }

    fn test(&mut self, fact: &Fact, node: &Node<'_>) -> Option<Predicate> {
        match node.get_ref() {
            DeValue::Boolean(set) => Some(Predicate::Set(*set)),
            DeValue::String(text) if text == "true" || text == "false" => match fact {
                Fact::Variable(_) => self.patterns(fact, node).map(Predicate::AnyOf),
                _ => self.reader.boolean(node).map(Predicate::Set),
            },
            DeValue::Table(table) if table.is_empty() => {
                self.reader.refuse(node, "the range is empty", "give it min, max or both")
            }
            DeValue::Table(_) => {
                let (mut min, mut max) = (None, None);
                for (key, node) in self.reader.keys(node, &["min", "max"]) {
                    *(if key == "min" { &mut min } else { &mut max }) = self.bound(fact, node);
                }
                Some(Predicate::Range { min, max })
            }
            _ => self.patterns(fact, node).map(Predicate::AnyOf),
        }
    }

    fn patterns(&mut self, fact: &Fact, node: &Node<'_>) -> Option<Vec<Pattern>> {
        if let Fact::Option(name, Grammar::Flag | Grammar::Info) = fact {
            let meant = node.get_ref().as_str().and_then(boolean_meant);
            let help = meant.map_or_else(
                || "test it with true or false".into(),
                |meant| format!("write {meant}, without quotes"),
            );
            return self.reader.refuse(node, format!("--{name} has no value"), help);
        }
        if items(node).is_empty() {
            return self.reader.refuse(
                node,
                "the list is empty, so nothing can match it",
                "name at least one value",
            );
        }
        items(node).iter().map(|item| self.pattern(fact, item)).collect()
    }

    fn pattern(&mut self, fact: &Fact, node: &Node<'_>) -> Option<Pattern> {
        if let Some(unit) = fact.unit() {
            let number = self.reader.quantity(node, unit)?;
            if number == 0 && *fact == Fact::Amount(Amount::Gpus) {
                self.reader.doubt(
                    node.span(),
                    "job.gpus is never 0: for a job without a GPU it is not set",
                    "write false",
                );
            }
            return Some(Pattern::Number(number));
        }
        let text = self.reader.word(node)?;
        if *fact == Fact::Command
            && !text.contains(['*', '?'])
            && !Command::named(text.as_bytes()).is_some_and(Command::submits)
        {
            return self.reader.refuse(
                node,
                format!("\"{}\" is not a command that makes jobs", shown(text)),
                "write one of \"sbatch\", \"srun\", \"salloc\"",
            );
        }
        let has_items = matches!(fact, Fact::Option(_, grammar) if grammar.is_list())
            || matches!(fact, Fact::GpuType | Fact::User | Fact::Group | Fact::Host);
        if text.contains(',') && has_items {
            let help = for_comma(fact, &text);
            return self.reader.refuse(node, "a comma in a text does not make a list", help);
        }
        Some(Pattern::Text(if fact.ignores_case() { text.to_ascii_lowercase() } else { text }))
    }

    fn bound(&mut self, fact: &Fact, node: &Node<'_>) -> Option<u64> {
        match fact.unit() {
            Some(unit) => self.reader.quantity(node, unit),
            None => self.reader.refuse(
                node,
                format!("{fact} is not a time, a size or a count, so it has no min or max"),
                "use allow, or one of the job.* amounts",
            ),
        }
    }
}

/// A list matches if any of its items does, so `["*", "*"]` would match every value.
fn for_comma(fact: &Fact, text: &str) -> String {
    let items = text.split(',').map(str::trim);
    let matches_all = |item: &str| item.trim_matches(['*', '?']).is_empty() && item.contains('*');
    match fact {
        _ if !items.clone().any(matches_all) => {
            let list: Vec<String> =
                items.take(3).map(|item| format!("\"{}\"", shown(item))).collect();
            format!("write [{}]", list.join(", "))
        }
        Fact::Option(name, _) => format!(
            "each item is matched by itself; to test for several, write count.{name} = {{ min = {} }} in when or unless",
            items.count()
        ),
        _ => "each item is matched by itself, so leave the comma out".into(),
    }
}
