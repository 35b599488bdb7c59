//! `#PBS` and `#BSUB` lines: what sbatch refuses in them, and what its translation loses.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::combinations::{differ, is_left_to_script};
use super::mistakes::{Effect, Mistakes};
use super::syntax::DirectiveLine;
use super::values::setting_of;
use super::{Subject, edit, pbs_resources, typography};
use crate::findings::{Fix, Id};
use crate::request::Script;
use crate::slurm::directives::{Flaw, FlawKind};
use crate::slurm::foreign::Merge;
use crate::slurm::getopt::Misuse;
use crate::slurm::options::Table;
use crate::slurm::words::{self, Line};
use crate::text::shown;

/// sbatch looks no further than this many lines that are not comments.
const LINES_SCANNED: usize = 100;

pub fn check(script: &Script, subject: Subject<'_>, mistakes: &mut Mistakes) {
    let components = &subject.request.components;
    let Some(job) = components.first().filter(|job| job.get("ignore-pbs").is_none()) else {
        return;
    };
    let has_bsub = scanned(script).any(|line| line.text.starts_with(b"#BSUB"));
    let (marker, table) = if has_bsub { ("#BSUB", Table::bsub()) } else { ("#PBS", Table::pbs()) };
    let asked = pbs_resources::already_asked(job);
    for line in scanned(script).filter(|line| line.text.starts_with_str(marker)) {
        let line = DirectiveLine::new(script, table, line, marker.len());
        if !typography::check(&line, mistakes) && !line.unclosed_quote(mistakes) && !has_bsub {
            pbs_resources::check(&line, &asked, mistakes);
        }
    }
    for flaw in &script.foreign.flaws {
        if !mistakes.is_settled(flaw.place.line) {
            refused(script, marker, flaw, mistakes);
        }
    }
    overrides(script, subject, marker, mistakes);
}

fn scanned(script: &Script) -> impl Iterator<Item = Line<'_>> {
    let mut others = 0;
    words::lines(&script.text).take_while(move |line| {
        others += usize::from(!line.text.starts_with(b"#"));
        others <= LINES_SCANNED
    })
}

fn refused(script: &Script, marker: &str, Flaw { kind, place }: &Flaw, mistakes: &mut Mistakes) {
    let (id, cause) = match kind {
        FlawKind::StrayWord => (Id::StrayWord, "is neither an option nor a value"),
        FlawKind::Misuse(Misuse::MissingValue) => (Id::EmptyValue, "has no value"),
        FlawKind::Misuse(_) => (Id::UnknownOption, "it cannot translate"),
        _ => return,
    };
    mistakes.settle(place.line);
    mistakes.add(id, Effect::StopsTheJob, |finding| {
        let (word, (before, after)) = (edit::written(script, place), edit::around(script, place));
        let fix = match before.trim_ascii_end() {
            kept if kept.len() > marker.len() => {
                Fix::ReplaceLine(place.line, [kept, b" # ", word, after].concat().into())
            }
            _ => Fix::DeleteLine(place.line),
        };
        finding
            .saying(format!(
                "sbatch reads {marker} lines, and refuses \"{}\", which {cause}",
                shown(word)
            ))
            .at(edit::source(script, place))
            .fix(fix)
    });
}

/// sbatch applies the translated lines last, wherever they stand.
fn overrides(script: &Script, subject: Subject<'_>, marker: &str, mistakes: &mut Mistakes) {
    let own = script.directives.sections.iter().flatten();
    let own: BTreeMap<_, _> = own.map(|directive| (&directive.name, directive)).collect();
    let translated = || script.foreign.options.values();
    for option in translated().filter(|option| option.merge == Merge::Replace) {
        let winner = &option.directive;
        let Some(loser) = own.get(&winner.name).filter(|loser| {
            differ(subject.table, loser, winner)
                && [loser, winner].iter().all(|it| !mistakes.is_settled(it.place.line))
                && subject.request.components.iter().any(|job| is_left_to_script(job, &winner.name))
        }) else {
            continue;
        };
        mistakes.add(Id::PbsOverridesSbatch, Effect::Silent, |finding| {
            let finding = finding
                .saying(format!(
                    "this {marker} line gives {}, and overrides {} on line {}",
                    shown(setting_of(winner).word()),
                    shown(setting_of(loser).word()),
                    loser.place.line
                ))
                .at(edit::source(script, &winner.place));
            if translated().filter(|other| other.directive.place == winner.place).count() == 1 {
                return finding.fix(edit::remove(script, &winner.place));
            }
            finding
                .fix(Fix::InsertDirective("#SBATCH --ignore-pbs".into()))
                .aside(format!("sbatch then skips every {marker} line"))
        });
    }
}
