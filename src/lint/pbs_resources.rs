//! The resources of `#PBS -l` that sbatch drops or takes for something else.

use std::ops::Range;

use bstr::ByteSlice;

use super::combinations::is_left_to_script;
use super::edit;
use super::mistakes::{Effect, Mistakes};
use super::syntax::DirectiveLine;
use crate::findings::{Fix, Id};
use crate::request::{Component, Script};
use crate::slurm::Opt;
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::values::{Grammar, digits};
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
const SPELLINGS: [(&str, Opt, &str); 11] = [
    ("advres", Opt::Reservation, ""),
    ("feature", Opt::Constraint, ""),
    ("gpus", Opt::Gres, "gpu:"),
    ("host", Opt::Nodelist, ""),
    ("ngpus", Opt::Gres, "gpu:"),
    ("ompthreads", Opt::CpusPerTask, ""),
    ("pmem", Opt::MemPerCpu, ""),
    ("procs", Opt::Ntasks, ""),
    ("pvmem", Opt::MemPerCpu, ""),
    ("qos", Opt::Qos, ""),
    ("vmem", Opt::Mem, ""),
];

/// A piece of a resource list, as it is written.
#[derive(Clone)]
struct Piece<'s> {
    text: &'s [u8],
    place: Place,
}

struct List<'a> {
    script: &'a Script,
    asked: &'a [Opt],
    /// `-l` and its value.
    option: Place,
    whole: Piece<'a>,
}

/// The options of `SPELLINGS` that the job has already: a script for both schedulers says it twice.
fn already_asked(job: &Component) -> Vec<Opt> {
    let is_asked = |option: &Opt| match *option {
        Opt::Gres => job.settings().any(|setting| setting.asks_for_gpus()),
        _ => job.settings().any(|setting| setting.is_rival_of(*option, b"")),
    };
    SPELLINGS.iter().map(|(_, option, _)| *option).filter(is_asked).collect()
}

pub fn check(lines: &[DirectiveLine<'_>], job: &Component, mistakes: &mut Mistakes) {
    let asked = already_asked(job);
    let lists: Vec<_> = lines.iter().flat_map(|line| lists_in(line, &asked)).collect();
    for list in &lists {
        for field in list.whole.split(b",") {
            match field.text.split_once_str("=") {
                Some((b"nodes", _)) => list.properties(&field, mistakes),
                Some((b"walltime" | b"cput", value)) => list.seconds(&field, value, mistakes),
                _ => {
                    for resource in field.split(b":") {
                        list.dropped(&resource, mistakes);
                        list.bytes(&resource, mistakes);
                    }
                }
            }
        }
    }
    for (option, kind, keys) in [
        (Opt::Time, Grammar::Time, &["walltime", "cput", "pcput"][..]),
        (Opt::Mem, Grammar::Size, &["mem"]),
    ] {
        if is_left_to_script(job, option) {
            repeats(&lists, kind, keys, mistakes);
        }
    }
}

/// All of `keys` set one option, so the last wins. Only the first of them means what that option does.
fn repeats(
    lists: &[List<'_>],
    kind: Grammar,
    keys: &[&str],
    mistakes: &mut Mistakes,
) -> Option<()> {
    let fields = lists.iter().flat_map(|list| list.whole.split(b",").map(move |it| (list, it)));
    let given: Vec<_> = fields
        .filter_map(|(list, field)| {
            let (key, value) = field.text.split_once_str("=")?;
            let is_main = keys.iter().position(|known| known.as_bytes() == key)? == 0;
            Some((list, field, is_main, kind.quantity(value)?))
        })
        .collect();
    let ((last_list, last, last_is_main, in_force), earlier) = given.split_last()?;
    let mut lost = earlier.iter().filter(|(_, _, is_main, amount)| *is_main && amount != in_force);
    if !last_is_main {
        let (_, walltime, ..) = lost.next_back()?;
        mistakes.add(Id::RepeatedOption, Effect::Silent, |finding| {
            finding
                .saying(format!(
                    "sbatch takes {} for the time limit, so it replaces {} on line {}",
                    shown(last.text),
                    shown(walltime.text),
                    walltime.place.line
                ))
                .at(edit::source(last_list.script, &last.place))
                .fix(last_list.removal(last))
        });
        return Some(());
    }
    for (list, field, ..) in lost {
        mistakes.add(Id::RepeatedOption, Effect::Silent, |finding| {
            finding
                .saying(format!(
                    "{} has no effect, as {} on line {} replaces it",
                    shown(field.text),
                    shown(last.text),
                    last.place.line
                ))
                .at(edit::source(list.script, &field.place))
                .fix(list.removal(field))
        });
    }
    Some(())
}

fn lists_in<'a>(line: &'a DirectiveLine<'a>, asked: &'a [Opt]) -> impl Iterator<Item = List<'a>> {
    let script = line.script;
    Getopt::new(line.table, &line.words, 0).filter_map(move |token| match token {
        Token::Option { spec, value: Some(value), words } if spec.letter == Some(b'l') => {
            let words = line.words.get(words)?;
            let option = edit::spanning(&words.first()?.place, &words.last()?.place);
            let place = edit::part_of(script, &option, value)?;
            let whole = Piece { text: edit::written(script, &place), place };
            Some(List { script, asked, option, whole })
        }
        _ => None,
    })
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

    /// sbatch drops the `b` of any size, which leaves a number of megabytes.
    fn bytes(&self, resource: &Piece<'_>, mistakes: &mut Mistakes) -> Option<()> {
        let (b"mem" | b"file", value @ [number @ .., b'b' | b'B']) =
            resource.text.split_once_str("=")?
        else {
            return None;
        };
        let bytes = digits(number).filter(|&bytes| bytes > 0)?;
        mistakes.add(Id::BadSize, Effect::Silent, |finding| {
            let place = edit::part_of(self.script, &resource.place, value)
                .unwrap_or(resource.place.clone());
            finding
                .saying(format!(
                    "TORQUE reads {} as bytes, but sbatch reads it as megabytes",
                    shown(value)
                ))
                .at(edit::source(self.script, &place))
                .fix(edit::replace(self.script, &place, format!("{}mb", bytes.div_ceil(1 << 20))))
        });
        Some(())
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
                // sbatch has no way to read a type in `gpus=`, and refuses that beside a typed --gres.
                let gpus = field.text.split_str(":").find_map(|it| digits(it.strip_prefix(b"gpus=")?));
                if let Some(count) = gpus {
                    return finding.aside(format!(
                        "that allows any GPU: if {name} is a type of GPU, also replace gpus={count} \
                         with a line #SBATCH --gres=gpu:{name}:{count}"
                    ));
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
                        [format!("--{option}={start}").as_bytes(), &edit::quoted(value)].concat();
                    finding.fix(edit::insert_directive(self.script, word))
                }
                None => finding.fix(self.removal(resource)),
            }
        });
        Some(())
    }
}
