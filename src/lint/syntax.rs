//! The words of each `#SBATCH` line. A line is judged by itself, so a slip does not spread to the next.

use std::ops::Range;

use bstr::ByteSlice;

use super::mistakes::{Effect, Mistakes};
use super::{edit, names, stray, typography};
use crate::findings::Id;
use crate::request::Script;
use crate::slurm::Opt;
use crate::slurm::getopt::{Getopt, OptionError, Token};
use crate::slurm::options::{Argument, Lookup, OptionSpec, Table};
use crate::slurm::release::{Release, Releases};
use crate::slurm::words::{self, End, Line, Place, Word};
use crate::text::shown;

/// Options whose value sbatch takes as it comes, however garbled.
const FREE_TEXT: [Opt; 11] = [
    Opt::Account,
    Opt::Chdir,
    Opt::Comment,
    Opt::Error,
    Opt::Export,
    Opt::Input,
    Opt::JobName,
    Opt::MailUser,
    Opt::Output,
    Opt::Qos,
    Opt::Wckey,
];

pub struct DirectiveLine<'a> {
    pub script: &'a Script,
    pub table: Table<'a>,
    pub line: Line<'a>,
    pub words: Vec<Word>,
    pub end: End,
}

pub fn check(script: &Script, table: Table<'_>, mistakes: &mut Mistakes) {
    let header = words::lines(&script.text).take_while(|line| !line.is_command());
    let mut lines = header
        .filter_map(|line| {
            let marker =
                ["#SBATCH", "#SLURM"].into_iter().find(|it| line.text.starts_with_str(it))?;
            Some((DirectiveLine::new(script, table, line, marker.len()), marker.len()))
        })
        .filter(|(it, _)| !it.words.is_empty() || it.end != End::Line)
        .peekable();
    let mut taken = 0;
    while let Some((line, marker_length)) = lines.next() {
        let next = lines.peek().map(|(next, _)| next).filter(|next| !next.words.is_empty());
        if taken == 0 && line.escaped_space(marker_length, mistakes) {
            continue;
        }
        taken = line.check(taken, next, mistakes);
    }
}

impl<'a> DirectiveLine<'a> {
    pub fn new(script: &'a Script, table: Table<'a>, line: Line<'a>, marker_length: usize) -> Self {
        let (words, end) = words::split(line, marker_length, table.release());
        Self { script, table, line, words, end }
    }

    /// From 24.05 a backslash protects a space. Where the release is not known, such a line has two
    /// readings. Returns whether that leaves nothing more to say of it.
    fn escaped_space(&self, marker_length: usize, mistakes: &mut Mistakes) -> bool {
        let (cutting, joining) =
            (Releases::until(Release::V23_11), Releases::since(Release::V24_05));
        if !self.line.text.contains_str("\\ ")
            || mistakes.is_certain(cutting)
            || mistakes.is_certain(joining)
        {
            return false;
        }
        let (words, end) = words::split(self.line, marker_length, cutting.last);
        if words.iter().map(|word| &word.text).eq(self.words.iter().map(|word| &word.text)) {
            return false;
        }
        let older = Self { words, end, ..*self };
        let (refused, releases) = match (older.is_refused(), self.is_refused()) {
            (true, true) => return false,
            (true, false) => (&older, cutting),
            (false, true) => (self, joining),
            (false, false) => {
                mistakes.settle(self.line.number);
                return true;
            }
        };
        mistakes.on(releases, |mistakes| {
            refused.check(0, None, mistakes);
        });
        true
    }

    fn is_refused(&self) -> bool {
        Getopt::new(self.table, &self.words, 0).any(|token| !matches!(token, Token::Option { .. }))
    }

    /// Skips `taken` words, which were the line before's value. Returns how many it takes from `next`.
    fn check(&self, taken: usize, next: Option<&Self>, mistakes: &mut Mistakes) -> usize {
        if typography::check(self, mistakes) || self.unclosed_quote(mistakes) {
            return 0;
        }
        let mut previous: Option<(&OptionSpec, Range<usize>)> = None;
        for token in Getopt::new(self.table, &self.words, taken) {
            let (Token::Option { words: Range { start: index, .. }, .. }
            | Token::Error { word: index, .. }
            | Token::Operand { word: index }) = token;
            let is_new_word = previous.as_ref().is_none_or(|(_, words)| words.start != index);
            if is_new_word && (self.single_dash(index, mistakes) || self.spaced(index, mistakes)) {
                return 0;
            }
            match token {
                Token::Option { words, .. } if self.swallows(words.clone(), mistakes) => return 0,
                Token::Option { spec, words, .. } => {
                    names::check_shortened(self, index, spec, mistakes);
                    previous = Some((spec, words));
                }
                Token::Operand { .. } => {
                    stray::report(self, index, previous, mistakes);
                    return 0;
                }
                Token::Error { error: OptionError::MissingValue, .. } => {
                    return self.missing_value(next, mistakes);
                }
                Token::Error { error, .. } => {
                    names::report(self, index, &error, mistakes);
                    if !self.words.get(index).is_some_and(|word| word.text.contains(&b'=')) {
                        // There is no telling whether the next word is its value.
                        mistakes.settle(self.line.number);
                        return 0;
                    }
                }
            }
        }
        self.check_end(next, mistakes);
        0
    }

    /// Whether sbatch refuses the line, given that the words at `garbled` are not as they were meant.
    pub fn effect(&self, garbled: &Place) -> Effect {
        let is_garbled = |word: &Word| {
            word.place.span.start < garbled.span.end && garbled.span.start < word.place.span.end
        };
        Effect::stopping_if(Getopt::new(self.table, &self.words, 0).any(|token| match token {
            Token::Option { spec, value: Some(_), words } => {
                !FREE_TEXT.contains(&spec.name)
                    && self.words.get(words).unwrap_or_default().iter().any(is_garbled)
            }
            Token::Option { .. } => false,
            Token::Error { .. } | Token::Operand { .. } => true,
        }))
    }

    pub fn unclosed_quote(&self, mistakes: &mut Mistakes) -> bool {
        let End::UnclosedQuote(place) = &self.end else {
            return false;
        };
        mistakes.settle(place.line);
        mistakes.add(Id::UnclosedQuote, Effect::StopsTheJob, |finding| {
            finding
                .saying("sbatch refuses a quote that is not closed on its line")
                .at(edit::source(self.script, place))
                .fix(edit::replace(self.script, place, closed(edit::written(self.script, place))))
        });
        true
    }

    fn single_dash(&self, index: usize, mistakes: &mut Mistakes) -> bool {
        let Some((word, spec)) = self
            .words
            .get(index)
            .and_then(|word| Some((word, names::with_one_dash(&word.text, self.table)?)))
        else {
            return false;
        };
        mistakes.settle(self.line.number);
        mistakes.add(Id::SingleDashOption, self.effect(&word.place), |finding| {
            let written = edit::written(self.script, &word.place);
            finding
                .saying(names::one_dash_message(&word.text, spec, self.table))
                .at(edit::source(self.script, &word.place))
                .fix(
                    edit::replace(self.script, &word.place, [b"-", written].concat()).safe_if(true),
                )
        });
        true
    }

    /// `--time = 5`, `--time =5` or `--time= 5`.
    fn spaced(&self, index: usize, mistakes: &mut Mistakes) -> bool {
        let written = |word: &Word| edit::written(self.script, &word.place);
        let is_value = |word: &Word| !word.text.starts_with(b"-");
        let (option, last, value) = match self.words.get(index..).unwrap_or_default() {
            [option, sign, value, ..] if sign.text == "=" && is_value(value) => {
                (option, value, written(value))
            }
            [option, value, ..] if value.text.len() > 1 && written(value).starts_with(b"=") => {
                (option, value, written(value).get(1..).unwrap_or_default())
            }
            [option, value, ..] if written(option).ends_with(b"=") && is_value(value) => {
                (option, value, written(value))
            }
            _ => return false,
        };
        let name = option.text.strip_suffix(b"=").unwrap_or(&option.text);
        let joint = match name {
            [b'-', b'-', long @ ..] if !long.is_empty() && !long.contains(&b'=') => b"=",
            [b'-', _] => b" ",
            _ => return false,
        };
        let place = edit::spanning(&option.place, &last.place);
        mistakes.settle(place.line);
        mistakes.add(Id::SpacesAroundEquals, self.effect(&place), |finding| {
            finding
                .saying(format!(
                    "sbatch misreads {}, as there is a space beside its =",
                    shown(name)
                ))
                .at(edit::source(self.script, &place))
                .fix(
                    edit::replace(self.script, &place, [name, joint, value].concat()).safe_if(true),
                )
        });
        true
    }

    fn check_end(&self, next: Option<&Self>, mistakes: &mut Mistakes) {
        let (id, effect, place, message) = match (&self.end, self.words.last()) {
            (End::LeadingColon(place), _) => {
                let colon =
                    Place { line: place.line, span: place.span.start..place.span.start + 1 };
                (
                    Id::StrayWord,
                    Effect::StopsTheJob,
                    colon,
                    "sbatch refuses a word that starts with a colon",
                )
            }
            (End::EmptyWord(place), _) if edit::written(self.script, place) != b"\\" => (
                Id::EmptyValue,
                Effect::Silent,
                place.clone(),
                "sbatch drops an empty word, and the rest of its line",
            ),
            (_, Some(last)) if last.text == "--" && next.is_some() => (
                Id::StrayWord,
                Effect::StopsTheJob,
                last.place.clone(),
                "-- ends the options, so sbatch refuses the directives after it",
            ),
            _ => return,
        };
        mistakes.add(id, effect, |finding| {
            finding
                .saying(message)
                .at(edit::source(self.script, &place))
                .fix(edit::remove(self.script, &place))
        });
    }

    /// Whether `name`, with two dashes before it, would be an option that takes a value.
    pub fn takes_value(&self, name: &[u8]) -> bool {
        matches!(self.table.by_prefix(name), Lookup::Found(spec) if spec.argument != Argument::None)
    }
}

pub fn is_option(word: &Word) -> bool {
    word.text.starts_with(b"-")
}

/// Closes an opening quote, before any comment. Escapes an apostrophe, and drops a lone closing quote.
fn closed(word: &[u8]) -> Vec<u8> {
    let word = word.trim_ascii_end();
    let is_unpaired = |quote: &u8| word.find_iter(&[*quote]).count() % 2 == 1;
    let quote = word.iter().copied().filter(|byte| b"\"'".contains(byte)).find(is_unpaired);
    let quote = [quote.unwrap_or(b'"')];
    let (head, tail) = word.rsplit_once_str(&quote).unwrap_or((word, &[]));
    if head.is_empty() || head.ends_with(b"=") {
        let (text, comment) =
            tail.split_at_checked(tail.find(" #").unwrap_or(tail.len())).unwrap_or_default();
        return [head, &quote, text.trim_ascii_end(), &quote, comment].concat();
    }
    let is_apostrophe = tail.first().is_some_and(u8::is_ascii_alphanumeric);
    if is_apostrophe { [head, b"\\", &quote, tail].concat() } else { [head, tail].concat() }
}
