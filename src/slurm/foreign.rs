//! The `#PBS` and `#BSUB` lines, which sbatch translates and lays over the `#SBATCH` lines.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use bstr::BString;

use super::directives::{self, Directive, RefusedWord};
use super::option_name::Opt;
use super::options::Table;
use super::words::{self, End, Line, Place, Word};
use super::{bsub, pbs};

/// This scan goes on past the first command, until it has met this many lines that are not comments.
const LINES_SCANNED: usize = 100;

#[derive(Debug, Default)]
pub struct Foreign {
    pub options: BTreeMap<Opt, Translated>,
    pub refused: Vec<RefusedWord>,
    /// `#PBS -V`. sbatch ignores it, but its author counts on the environment.
    pub exports_all: bool,
}

#[derive(Debug)]
pub struct Translated {
    pub directive: Directive,
    pub merge: Merge,
}

/// How a value meets the one that the `#SBATCH` lines gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    Replace,
    /// After it, with a comma.
    Append,
    /// Before it, with a comma.
    Prepend,
}

impl Merge {
    pub fn apply(self, current: &mut BString, new: &[u8]) {
        match self {
            Self::Replace => *current = new.into(),
            Self::Append => current.extend(b",".iter().chain(new)),
            Self::Prepend => *current = [new, b",", current].concat().into(),
        }
    }
}

/// One `#BSUB` line is enough for `#PBS` lines not to be read.
pub fn read(script: &[u8], table: Table<'_>) -> Foreign {
    let mut foreign = Foreign::default();
    let mut refused = Vec::new();
    if let Some(mut words) = marked_words(script, b"#BSUB", table, &mut refused) {
        bsub::respell(&mut words);
        directives::each_option(
            &words,
            table.for_bsub(),
            |word| refused.push(word),
            |spec, value, place| {
                bsub::translate(spec.letter, value.unwrap_or_default(), &place, &mut foreign);
            },
        );
    } else if let Some(words) = marked_words(script, b"#PBS", table, &mut refused) {
        directives::each_option(
            &words,
            table.for_pbs(),
            |word| refused.push(word),
            |spec, value, place| {
                let value = value.unwrap_or_default();
                pbs::translate(spec.letter, value, &place, table.release(), &mut foreign);
            },
        );
    }
    Foreign { refused, ..foreign }
}

/// The lines in which sbatch looks for them.
pub fn scanned(script: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut others = 0;
    words::lines(script).take_while(move |line| {
        others += usize::from(!line.text.starts_with(b"#"));
        others <= LINES_SCANNED
    })
}

fn marked_words(
    script: &[u8],
    marker: &[u8],
    table: Table<'_>,
    refused: &mut Vec<RefusedWord>,
) -> Option<Vec<Word>> {
    let mut found: Option<Vec<Word>> = None;
    for line in scanned(script).filter(|line| line.text.starts_with(marker)) {
        let (words, end) = words::split(line, marker.len(), table.release());
        found.get_or_insert_default().extend(words);
        if let End::LeadingColon(place) = end {
            refused.push(RefusedWord { place, error: None });
        }
    }
    found
}

impl Foreign {
    /// The length of all its values.
    pub fn size(&self) -> usize {
        self.options
            .values()
            .flat_map(|option| &option.directive.value)
            .map(|value| value.len())
            .sum()
    }

    pub(super) fn set(&mut self, name: Opt, value: impl AsRef<[u8]>, place: &Place) {
        self.merge(name, value.as_ref(), Merge::Replace, place);
    }

    pub(super) fn set_flag(&mut self, name: Opt, place: &Place) {
        let directive = Directive { name, value: None, place: place.clone() };
        self.options.insert(name, Translated { directive, merge: Merge::Replace });
    }

    pub(super) fn merge(&mut self, name: Opt, value: &[u8], merge: Merge, place: &Place) {
        match self.options.entry(name) {
            Entry::Occupied(entry) => {
                let directive = &mut entry.into_mut().directive;
                merge.apply(directive.value.get_or_insert_default(), value);
                directive.place = place.clone();
            }
            Entry::Vacant(entry) => {
                let directive = Directive { name, value: Some(value.into()), place: place.clone() };
                entry.insert(Translated { directive, merge });
            }
        }
    }
}
