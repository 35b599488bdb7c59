//! An option that has no value, and so takes the next option for one.

use std::ops::Range;

use bstr::ByteSlice;

use super::edit;
use super::mistakes::{Effect, Mistakes};
use super::syntax::{DirectiveLine, is_option};
use crate::findings::Id;
use crate::slurm::words::{End, Place, Word};
use crate::text::shown;

impl DirectiveLine<'_> {
    /// In `--job-name --time=5`, the second option is the value of the first.
    pub fn swallows(&self, words: Range<usize>, mistakes: &mut Mistakes) -> bool {
        let Some([option, value]) = self.words.get(words) else {
            return false;
        };
        let name = edit::written(self.script, &value.place).strip_prefix(b"--");
        let name = name.and_then(|name| name.split_str("=").next());
        if name.and_then(|name| self.table.exactly(name)).is_none() {
            return false;
        }
        self.report_valueless(&option.place, Some(value), self.effect(&option.place), mistakes);
        true
    }

    /// The lines' words form one list, so the option takes whatever comes next.
    /// Returns how many words of `next` are its value, and were meant to be.
    pub fn missing_value(&self, next: Option<&Self>, mistakes: &mut Mistakes) -> usize {
        let taken = next.and_then(|next| next.words.first());
        let Some(option) = self.words.last().filter(|_| taken.is_none_or(is_option)) else {
            return 1;
        };
        let place = match &self.end {
            End::EmptyWord(empty) => edit::spanning(&option.place, empty),
            _ => option.place.clone(),
        };
        let both = [option].into_iter().chain(next.into_iter().flat_map(|next| &next.words));
        let joined = Self { words: both.cloned().collect(), end: End::Line, ..*self };
        self.report_valueless(&place, taken, joined.effect(&option.place), mistakes);
        0
    }

    fn report_valueless(
        &self,
        place: &Place,
        taken: Option<&Word>,
        effect: Effect,
        mistakes: &mut Mistakes,
    ) {
        mistakes.settle(place.line);
        mistakes.add(Id::EmptyValue, effect, |finding| {
            let option = edit::written(self.script, place).fields_with(char::is_whitespace).next();
            let outcome = taken.map_or("which sbatch refuses".into(), |word| {
                format!("so it takes \"{}\" from line {}", shown(&word.text), word.place.line)
            });
            finding
                .saying(format!("{} has no value, {outcome}", shown(option.unwrap_or_default())))
                .at(edit::source(self.script, place))
                .fix(edit::remove(self.script, place))
                .aside("or give it a value")
        });
    }
}
