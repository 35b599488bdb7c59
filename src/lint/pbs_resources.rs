//! The resources of `#PBS -l` that sbatch drops or takes for something else.

use std::ops::Range;

use bstr::ByteSlice;

use super::edit;
use super::mistakes::{Effect, Mistakes};
use super::syntax::DirectiveLine;
use crate::findings::{Fix, Id};
use crate::request::{Component, Script};
use crate::slurm::families;
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::values::digits;
use crate::slurm::words::Place;
use crate::text::shown;

const TRANSLATED: [&str; 13] = [
    "accelerator",
    "cput",
    "file",
    "mem",
    "mpiprocs",
    "naccelerators",
    "ncpus",
    "nice",
    "nodes",
    "pcput",
    "proc",
    "select",
    "walltime",
];

/// Resources that sbatch drops, with the option that asks Slurm for the same and the start of its value.
const SPELLINGS: [(&str, &str, &str); 11] = [
    ("advres", "reservation", ""),
    ("feature", "constraint", ""),
    ("gpus", "gres", "gpu:"),
    ("host", "nodelist", ""),
    ("ngpus", "gres", "gpu:"),
    ("ompthreads", "cpus-per-task", ""),
    ("pmem", "mem-per-cpu", ""),
    ("procs", "ntasks", ""),
    ("pvmem", "mem-per-cpu", ""),
    ("qos", "qos", ""),
    ("vmem", "mem", ""),
];

/// A piece of a resource list, as it is written.
#[derive(Clone)]
struct Piece<'s> {
    text: &'s [u8],
    place: Place,
}

struct List<'a> {
    script: &'a Script,
    asked: &'a [&'static str],
    /// `-l` and its value.
    option: Place,
    whole: Piece<'a>,
}

/// The options of `SPELLINGS` that the job has already: a script for both schedulers says it twice.
pub fn already_asked(job: &Component) -> Vec<&'static str> {
    let is_asked = |option: &&str| match *option {
        "gres" => job.settings().any(|setting| setting.asks_for_gpus()),
        _ => job.settings().any(|setting| families::are_rivals(option, &setting.name)),
    };
    SPELLINGS.iter().map(|(_, option, _)| *option).filter(is_asked).collect()
}

pub fn check(line: &DirectiveLine<'_>, asked: &[&'static str], mistakes: &mut Mistakes) {
    let script = line.script;
    let lists = Getopt::new(line.table, &line.words, 0).filter_map(|token| match token {
        Token::Option { spec, value: Some(value), words } if spec.letter == Some(b'l') => {
            let words = line.words.get(words)?;
            let option = edit::spanning(&words.first()?.place, &words.last()?.place);
            let place = edit::part_of(script, &option, value)?;
            let whole = Piece { text: edit::written(script, &place), place };
            Some(List { script, asked, option, whole })
        }
        _ => None,
    });
    for list in lists {
        for field in list.whole.split(b",") {
            match field.text.split_once_str("=") {
                Some((b"nodes", _)) => list.properties(&field, mistakes),
                Some((b"walltime" | b"cput", value)) => list.seconds(&field, value, mistakes),
                _ => {
                    for resource in field.split(b":") {
                        list.dropped(&resource, mistakes);
                    }
                }
            }
        }
    }
}

impl<'s> Piece<'s> {
    fn split(&self, delimiters: &'s [u8]) -> impl Iterator<Item = Self> + use<'s> {
        let Place { line, span: Range { mut start, .. } } = self.place;
        self.text.split(|byte| delimiters.contains(byte)).map(move |text| {
            let span = start..start + text.len();
            start = span.end + 1;
            Self { text, place: Place { line, span } }
        })
    }
}

impl List<'_> {
    /// With one of its delimiters, or with the whole option if it is all there is.
    fn removal(&self, piece: &Piece<'_>) -> Fix {
        let (mut place, whole) = (piece.place.clone(), &self.whole.place);
        if place == *whole {
            return edit::remove(self.script, &self.option);
        } else if place.span.start == whole.span.start {
            place.span.end += 1;
        } else {
            place.span.start -= 1;
        }
        edit::replace(self.script, &place, "")
    }

    fn seconds(&self, field: &Piece<'_>, value: &[u8], mistakes: &mut Mistakes) {
        let Some(seconds) = digits(value).filter(|&seconds| seconds > 0) else {
            return;
        };
        mistakes.add(Id::PbsWalltimeSeconds, Effect::Silent, |finding| {
            let place =
                edit::part_of(self.script, &field.place, value).unwrap_or(field.place.clone());
            let time = format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            finding
                .saying(format!(
                    "TORQUE reads {seconds} as seconds, but sbatch reads it as minutes"
                ))
                .at(edit::source(self.script, &place))
                .fix(edit::replace(self.script, &place, time))
        });
    }

    /// In `nodes=2:ppn=4:v100+node7`, each chunk starts with a count or a host.
    fn properties(&self, field: &Piece<'_>, mistakes: &mut Mistakes) {
        let is_property = |part: &Piece<'_>| {
            part.text.first().is_some_and(u8::is_ascii_alphabetic)
                && !["ppn=", "gpus="].iter().any(|key| part.text.starts_with_str(key))
        };
        for part in
            field.split(b"+").flat_map(|chunk| chunk.split(b":").skip(1)).filter(is_property)
        {
            mistakes.add(Id::PbsNodeProperty, Effect::StopsTheJob, |finding| {
                let name = shown(part.text);
                let finding = finding
                    .saying(format!("sbatch takes the property \"{name}\" for the name of a node"))
                    .at(edit::source(self.script, &part.place))
                    .fix(self.removal(&part));
                if part.text.contains(&b'=') {
                    return finding;
                }
                finding.aside(format!(
                    "if the nodes have it as a feature, add #SBATCH --constraint={name}"
                ))
            });
        }
    }

    fn dropped(&self, resource: &Piece<'_>, mistakes: &mut Mistakes) -> Option<()> {
        let (key, value) = resource.text.split_once_str("=")?;
        let is_key = |name: &str| key.eq_ignore_ascii_case(name.as_bytes());
        let spelling = SPELLINGS.iter().find(|(name, ..)| is_key(name));
        let is_said_again = spelling.is_some_and(|(_, option, _)| self.asked.contains(option));
        (!TRANSLATED.into_iter().any(is_key) && !is_said_again && value != b"0").then_some(())?;
        mistakes.add(Id::PbsResourceDropped, Effect::Silent, |finding| {
            let finding = finding
                .saying(format!(
                    "sbatch does not translate {}=, so the job does not get it",
                    shown(key)
                ))
                .at(edit::source(self.script, &resource.place));
            match spelling {
                Some((_, option, start)) => {
                    let word =
                        [format!("#SBATCH --{option}={start}").as_bytes(), &edit::quoted(value)]
                            .concat();
                    finding.fix(Fix::InsertDirective(word.into()))
                }
                None => finding.fix(self.removal(resource)),
            }
        });
        Some(())
    }
}
