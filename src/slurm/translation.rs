//! The Slurm options that sbatch makes of a script's `#PBS` or `#BSUB` lines.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use bstr::BString;

use super::directives::{Directive, RefusedWord};
use super::option_name::Opt;
use super::words::Place;

#[derive(Debug, Default)]
pub struct Foreign {
    pub options: BTreeMap<Opt, Translated>,
    pub refused: Vec<RefusedWord>,
    /// Whether there is a `#PBS -V`. sbatch ignores it, but the script's author counts on the environment.
    pub exports_all: bool,
}

#[derive(Debug)]
pub struct Translated {
    pub directive: Directive,
    pub merge: Merge,
}

/// How a value is combined with the one that the `#SBATCH` lines gave.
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
