//! Takes typed values out of parsed TOML, and notes each mistake instead of stopping at it.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::unit::Unit;
use crate::slurm::options;
use crate::slurm::values::{UNLIMITED, count, size, time};
use crate::text::{listed, misspelt, shown};

pub type Node<'f> = Spanned<DeValue<'f>>;

#[derive(Debug)]
pub struct Mistake {
    pub span: Range<usize>,
    pub message: String,
    pub help: String,
}

#[derive(Default)]
pub struct Reader {
    pub mistakes: Vec<Mistake>,
    /// Legal, but probably not what was meant.
    pub doubts: Vec<Mistake>,
}

impl Reader {
    pub fn mistake(
        &mut self,
        span: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.mistakes.push(Mistake { span, message: message.into(), help: help.into() });
    }

    pub fn doubt(
        &mut self,
        span: Range<usize>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.doubts.push(Mistake { span, message: message.into(), help: help.into() });
    }

    pub fn refuse<T>(
        &mut self,
        node: &Node<'_>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Option<T> {
        self.mistake(node.span(), message, help);
        None
    }

    fn wrong_type<T>(
        &mut self,
        node: &Node<'_>,
        expected: &str,
        help: impl Into<String>,
    ) -> Option<T> {
        let found = match node.get_ref() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) => "a number",
            DeValue::Float(_) => "a number with a point",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a time without quotes",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.refuse(node, format!("expected {expected}, found {found}"), help)
    }

    pub fn table<'n, 'f>(&mut self, node: &'n Node<'f>) -> Option<&'n DeTable<'f>> {
        node.get_ref().as_table().or_else(|| {
            let help = if node.get_ref().is_array() {
                "write [single brackets] round its name, or { key = value }"
            } else {
                "write { key = value }"
            };
            self.wrong_type(node, "a table", help)
        })
    }

    /// The tables of a `[[list]]`.
    pub fn tables<'n, 'f>(&mut self, node: &'n Node<'f>) -> &'n [Node<'f>] {
        let items = node.get_ref().as_array().map(|items| &**items);
        items
            .or_else(|| {
                self.wrong_type(
                    node,
                    "a list of tables",
                    "write [[double brackets]] round its name",
                )
            })
            .unwrap_or_default()
    }

    pub fn keys<'n, 'f>(
        &mut self,
        node: &'n Node<'f>,
        known: &[&'static str],
    ) -> Vec<(&'static str, &'n Node<'f>)> {
        self.some_keys(node, known, |_| true)
    }

    /// The entries that `wanted` picks by their known name. A misspelt key is a mistake, yet is read as
    /// the one that was meant: a profile with `host` for `hosts` must be chosen, so that it can complain.
    pub fn some_keys<'n, 'f>(
        &mut self,
        node: &'n Node<'f>,
        known: &[&'static str],
        wanted: impl Fn(Option<&str>) -> bool,
    ) -> Vec<(&'static str, &'n Node<'f>)> {
        let mut entries = Vec::new();
        for (key, value) in self.table(node).into_iter().flatten() {
            let written: &str = key.get_ref();
            let exact = known.iter().copied().find(|name| *name == written);
            if exact.is_none()
                && known.contains(&"defaults")
                && written != "clusters"
                && options::submitting(written, &[]).is_some()
            {
                if wanted(Some("defaults")) {
                    self.mistake(
                        key.span(),
                        format!("{written} is an option of Slurm's, not a key"),
                        format!("write defaults = {{ {written} = ... }}"),
                    );
                }
                continue;
            }
            let meant = exact.or_else(|| misspelt(written, known.iter().copied()));
            if !wanted(meant) {
                continue;
            }
            if exact.is_none() {
                let help = meant.map_or_else(
                    || format!("the keys here are {}", listed(known)),
                    |name| format!("write {name}"),
                );
                self.mistake(key.span(), format!("unknown key \"{}\"", shown(written)), help);
            }
            entries.extend(meant.map(|name| (name, value)));
        }
        entries
    }

    pub fn text(&mut self, node: &Node<'_>) -> Option<String> {
        match node.get_ref() {
            DeValue::String(text) if text.contains('\0') => {
                self.refuse(node, "the text has a NUL character", "remove it")
            }
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Datetime(time) => self.wrong_type(node, "text", format!("write \"{time}\"")),
            DeValue::Array(_) => self.wrong_type(
                node,
                "text",
                "write one text; where Slurm takes several values, put commas between them",
            ),
            _ => self.wrong_type(node, "text", "put the value in double quotes"),
        }
    }

    /// Text, or a whole number as text.
    pub fn word(&mut self, node: &Node<'_>) -> Option<String> {
        match node.get_ref() {
            DeValue::Integer(number) if number.radix() == 10 => Some(number.as_str().into()),
            _ => self.text(node),
        }
    }

    /// A list of texts, or one text for a list of one.
    pub fn texts(&mut self, node: &Node<'_>) -> Vec<String> {
        items(node).iter().filter_map(|item| self.text(item)).collect()
    }

    pub fn absolute_path(&mut self, node: &Node<'_>) -> Option<String> {
        match self.text(node)? {
            path if path.starts_with('/') => Some(path),
            path => self.refuse(
                node,
                format!("\"{}\" is not a full path", shown(path)),
                "start it with /; neither ~ nor $NAME is expanded",
            ),
        }
    }

    pub fn boolean(&mut self, node: &Node<'_>) -> Option<bool> {
        let meant = match node.get_ref() {
            DeValue::Boolean(value) => return Some(*value),
            DeValue::String(text) => boolean_meant(text),
            _ => None,
        };
        let help = meant.map_or_else(
            || "write true or false".into(),
            |meant| format!("write {meant}, without quotes"),
        );
        self.wrong_type(node, "true or false", help)
    }

    pub fn choice<T: Copy>(&mut self, node: &Node<'_>, choices: &[(&str, T)]) -> Option<T> {
        let text = self.text(node)?;
        choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice).or_else(|| {
            let names = choices.iter().map(|(name, _)| format!("\"{name}\""));
            self.refuse(
                node,
                format!("unknown value \"{}\"", shown(text)),
                format!("write one of {}", listed(names)),
            )
        })
    }

    /// Minutes, MiB or a count.
    pub fn quantity(&mut self, node: &Node<'_>, unit: Unit) -> Option<u64> {
        if unit == Unit::Count
            && !matches!(node.get_ref(), DeValue::Integer(_) | DeValue::String(_))
        {
            return self.wrong_type(node, "a whole number", "");
        }
        let text = self.word(node)?;
        let (bytes, quoted) = (text.as_bytes(), shown(&text));
        match unit {
            Unit::Count => count(bytes).or_else(|| {
                self.refuse(node, format!("\"{quoted}\" is not a whole number of 0 or more"), "")
            }),
            Unit::Time => match time::minutes(bytes) {
                None => self.refuse(
                    node,
                    format!("Slurm cannot read \"{quoted}\" as a time"),
                    "write \"H:MM:SS\" or \"D-H\", such as \"24:00:00\"",
                ),
                Some(minutes)
                    if minutes == UNLIMITED
                        || text.contains('-')
                        || text.matches(':').count() == 2 =>
                {
                    Some(minutes)
                }
                Some(minutes) => {
                    let as_hours = if text.contains(':') {
                        format!("{quoted}:00")
                    } else {
                        format!("{quoted}:00:00")
                    };
                    let help = format!(
                        "write \"{as_hours}\" for hours, or \"{}\" for minutes",
                        time::spell(minutes)
                    );
                    self.refuse(
                        node,
                        format!("Slurm reads \"{quoted}\" as {minutes} minutes"),
                        help,
                    )
                }
            },
            Unit::Size => match size::mebibytes(bytes) {
                None => self.refuse(
                    node,
                    format!("Slurm cannot read \"{quoted}\" as a size"),
                    "write a whole number and K, M, G or T, such as \"64G\"",
                ),
                Some(0) => Some(UNLIMITED),
                Some(_) if count(bytes).is_some() => self.refuse(
                    node,
                    format!("the size {quoted} has no unit"),
                    format!("write \"{quoted}M\" or \"{quoted}G\""),
                ),
                size => size,
            },
        }
    }
}

/// The items of a list, or the value itself.
pub fn items<'n, 'f>(node: &'n Node<'f>) -> &'n [Node<'f>] {
    node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items)
}

pub fn boolean_meant(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    [(true, ["true", "yes", "on"]), (false, ["false", "no", "off"])]
        .into_iter()
        .find_map(|(value, words)| among(words).then_some(value))
}
