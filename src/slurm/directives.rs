//! A script's `#SBATCH` lines, read as options.

use std::ops::Range;

use bstr::BString;

use super::getopt::{Getopt, Misuse, Token};
use super::option_name::Opt;
use super::options::{OptionSpec, Table};
use super::words::{self, End, Line, Place, Word};

pub(super) const MARKERS: [&[u8]; 2] = [b"#SBATCH", b"#SLURM"];

/// sbatch acts on these only on its command line. In a script it accepts them, and does nothing.
pub fn is_inert(spec: &OptionSpec) -> bool {
    [Opt::Help, Opt::Quiet, Opt::Usage, Opt::Verbose, Opt::Version, Opt::Wrap].contains(&spec.name)
}

#[derive(Clone, Debug)]
pub struct Directive {
    pub name: Opt,
    pub value: Option<BString>,
    pub place: Place,
}

/// Something in a directive that sbatch refuses or drops.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub kind: FlawKind,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FlawKind {
    Misuse(Misuse),
    StrayWord,
    UnclosedQuote,
    EmptyWord,
}

#[derive(Debug, Default)]
pub struct Directives {
    /// One for each component, so at least one.
    pub sections: Vec<Vec<Directive>>,
    pub flaws: Vec<Flaw>,
    /// The number of the line at which sbatch stops reading.
    pub first_command: Option<usize>,
}

pub fn read(script: &[u8], table: Table<'_>) -> Directives {
    let mut read = Directives::default();
    // A section's words form one list, so an option can take its value from the next line.
    let mut section = Vec::new();
    for line in words::lines(script) {
        if let Some(marker) = MARKERS.iter().find(|marker| line.text.starts_with(marker)) {
            let starts_section = gather(line, marker.len(), table, &mut section, &mut read.flaws);
            if starts_section {
                read.add_section(&std::mem::take(&mut section), table);
            }
        } else if line.is_command() {
            read.first_command = Some(line.number);
            break;
        }
    }
    read.add_section(&section, table);
    read
}

impl Directives {
    fn add_section(&mut self, words: &[Word], table: Table<'_>) {
        let mut section = Vec::new();
        each_option(words, table, &mut self.flaws, |spec, value, place| {
            if !is_inert(spec) {
                section.push(Directive { name: spec.name, value: value.map(BString::from), place });
            }
        });
        self.sections.push(section);
    }
}

/// Adds the line's words to `all`. Returns whether its first word was `hetjob`.
pub(super) fn gather(
    line: Line<'_>,
    marker_length: usize,
    table: Table<'_>,
    all: &mut Vec<Word>,
    flaws: &mut Vec<Flaw>,
) -> bool {
    let (words, end) = words::split(line, marker_length, table.release());
    let starts_section = words.is_empty() && matches!(end, End::Separator(_));
    all.extend(words);
    flaws.extend(match end {
        End::Line | End::Separator(_) => None,
        End::EmptyWord(place) => Some(Flaw { kind: FlawKind::EmptyWord, place }),
        End::UnclosedQuote(place) => Some(Flaw { kind: FlawKind::UnclosedQuote, place }),
        End::LeadingColon(place) => Some(Flaw { kind: FlawKind::StrayWord, place }),
    });
    starts_section
}

pub(super) fn each_option(
    words: &[Word],
    table: Table<'_>,
    flaws: &mut Vec<Flaw>,
    mut found: impl FnMut(&OptionSpec, Option<&[u8]>, Place),
) {
    let mut getopt = Getopt::new(table, words, 0);
    while let Some(token) = getopt.next() {
        let (kind, word) = match token {
            Token::Option { spec, value, words: range } => {
                if let Some(place) = place_of(words, range) {
                    found(spec, value, place);
                }
                continue;
            }
            Token::Misuse { misuse, word } => {
                getopt.skip_guessed_value(&misuse, |_| false);
                (FlawKind::Misuse(misuse), word)
            }
            Token::Operand { word } => (FlawKind::StrayWord, word),
        };
        flaws.extend(words.get(word).map(|word| Flaw { kind, place: word.place.clone() }));
    }
}

/// An option with its value, or the option alone if the value is on a later line.
fn place_of(words: &[Word], range: Range<usize>) -> Option<Place> {
    let words = words.get(range)?;
    let (first, last) = (&words.first()?.place, &words.last()?.place);
    let end = if first.line == last.line { last } else { first }.span.end;
    Some(Place { line: first.line, span: first.span.start..end })
}
