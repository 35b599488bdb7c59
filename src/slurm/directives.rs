//! A script's `#SBATCH` lines, read as options.

use std::ops::Range;

use bstr::BString;

use super::getopt::{Getopt, OptionError, Token};
use super::option_name::Opt;
use super::options::{OptionSpec, Table};
use super::words::{self, End, Place, Word};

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

/// A word for which sbatch refuses the script.
#[derive(Debug)]
pub struct RefusedWord {
    pub place: Place,
    /// `None` if the word is neither an option nor a value.
    pub error: Option<OptionError>,
}

#[derive(Debug, Default)]
pub struct Directives {
    /// The directives of each component of the job. There is always at least one section.
    pub sections: Vec<Vec<Directive>>,
    /// The number of the line at which sbatch stops reading.
    pub first_command: Option<usize>,
}

pub fn read(script: &[u8], table: Table<'_>) -> Directives {
    let mut read = Directives::default();
    // A section's words form one list, so an option can take its value from the next line.
    let mut section = Vec::new();
    for line in words::lines(script) {
        if let Some(marker) = MARKERS.iter().find(|marker| line.text.starts_with(marker)) {
            let (words, end) = words::split(line, marker.len(), table.release());
            if words.is_empty() && matches!(end, End::Separator(_)) {
                read.add_section(&std::mem::take(&mut section), table);
            }
            section.extend(words);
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
        each_option(words, table, drop, |spec, value, place| {
            if !is_inert(spec) {
                section.push(Directive { name: spec.name, value: value.map(BString::from), place });
            }
        });
        self.sections.push(section);
    }
}

pub(super) fn each_option(
    words: &[Word],
    table: Table<'_>,
    mut refused: impl FnMut(RefusedWord),
    mut found: impl FnMut(&OptionSpec, Option<&[u8]>, Place),
) {
    let mut getopt = Getopt::new(table, words, 0);
    while let Some(token) = getopt.next() {
        let (error, word) = match token {
            Token::Option { spec, value, words: range } => {
                if let Some(place) = place_of(words, range) {
                    found(spec, value, place);
                }
                continue;
            }
            Token::Error { error, word } => {
                getopt.skip_guessed_value(&error, |_| false);
                (Some(error), word)
            }
            Token::Operand { word } => (None, word),
        };
        if let Some(word) = words.get(word) {
            refused(RefusedWord { place: word.place.clone(), error });
        }
    }
}

/// An option with its value, or the option alone if the value is on a later line.
fn place_of(words: &[Word], range: Range<usize>) -> Option<Place> {
    let words = words.get(range)?;
    let (first, last) = (&words.first()?.place, &words.last()?.place);
    let end = if first.line == last.line { last } else { first }.span.end;
    Some(Place { line: first.line, span: first.span.start..end })
}
