//! A `defaults` table.

use toml::de::DeValue;

use super::facts::name_meant;
use super::reader::{Node, Reader};
use super::unit::Unit;
use crate::slurm::Opt;
use crate::slurm::options::{self, Argument, Kind, OptionSpec};
use crate::slurm::values::{self, array, gres, keywords};
use crate::text::{listed, shown};

#[derive(Clone, Debug)]
pub struct DefaultOption {
    pub name: Opt,
    /// `None` for a flag.
    pub value: Option<String>,
}

/// An option set to `false` has no default, which takes back an inherited one.
pub fn read(
    node: &Node<'_>,
    plugins: &[OptionSpec],
    reader: &mut Reader,
) -> Vec<(Opt, Option<DefaultOption>)> {
    let mut defaults = Vec::new();
    for (key, node) in reader.table(node).into_iter().flatten() {
        let name: &str = key.get_ref();
        let Some(spec) = options::submitting(name, plugins) else {
            let help = name_meant(name, std::iter::empty(), plugins, reader);
            reader.mistake(key.span(), format!("unknown option \"{}\"", shown(name)), help);
            continue;
        };
        if spec.name == Opt::Clusters {
            reader.mistake(
                key.span(),
                "a default would route submissions, but not squeue or scancel",
                "set the profile's own key: cluster = \"NAME\"",
            );
        } else if spec.kind == Kind::Info || [Opt::Wrap, Opt::Jobid].contains(&spec.name) {
            reader.mistake(
                key.span(),
                format!("--{name} would change what the command does, so it cannot be a default"),
                "remove it",
            );
        } else if node.get_ref().as_bool() == Some(false) {
            defaults.push((spec.name, None));
        } else if let Some(value) = value(spec, node, reader) {
            defaults.push((spec.name, Some(DefaultOption { name: spec.name, value })));
        }
    }
    defaults
}

fn value(spec: &OptionSpec, node: &Node<'_>, reader: &mut Reader) -> Option<Option<String>> {
    match (spec.argument, node.get_ref()) {
        (Argument::Required, DeValue::Boolean(_)) => reader.refuse(
            node,
            format!("--{} needs a value", spec.long),
            "write it in double quotes",
        ),
        (Argument::None, _) | (_, DeValue::Boolean(_)) => reader.boolean(node).map(|_| None),
        (Argument::Optional, DeValue::String(text)) if text == "true" || text == "false" => {
            reader.boolean(node).map(|_| None)
        }
        _ => {
            if let Some(unit @ (Unit::Time | Unit::Size)) = Unit::of(spec.kind) {
                reader.quantity(node, unit)?;
            }
            let text = reader.word(node)?;
            let keywords = keywords::of(spec.name);
            let is_among = |words: &[&str]| {
                text.split(',').all(|item| words.iter().any(|word| word.eq_ignore_ascii_case(item)))
            };
            if is_readable(spec, &text) && keywords.is_none_or(is_among) {
                Some(Some(text))
            } else {
                reader.refuse(
                    node,
                    format!("Slurm cannot read \"{}\" as a value of --{}", shown(text), spec.long),
                    keywords.map(|words| format!("it takes {}", listed(words))).unwrap_or_default(),
                )
            }
        }
    }
}

fn is_readable(spec: &OptionSpec, text: &str) -> bool {
    let bytes = text.as_bytes();
    match spec.name {
        _ if text.is_empty() => false,
        Opt::Array => array::size(bytes).is_some(),
        Opt::Gres | Opt::TresPerTask => {
            let is_share = |entry: &[u8]| entry.starts_with(b"shard") || entry.starts_with(b"mps");
            let mut entries = bytes.split(|&byte| byte == b',').map(gres::without_prefix);
            entries.all(|entry| {
                entry.first().is_some_and(u8::is_ascii_alphabetic)
                    && (is_share(entry) || !gres::gpus_in_list(entry).uncounted)
            })
        }
        Opt::Nice => values::count(text.trim_start_matches('-').as_bytes()).is_some(),
        _ => Unit::of(spec.kind).is_none() || values::quantity(spec.kind, bytes).is_some(),
    }
}
