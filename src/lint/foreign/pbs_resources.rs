//! The resources of `#PBS -l` that sbatch drops or takes for something else.

use std::collections::BTreeMap;

use crate::findings::{Fix, Id, Source};
use crate::lint::collector::{Collector, Effect};
use crate::lint::combinations::repeats::is_left_to_script;
use crate::lint::edit;
use crate::lint::words::line::DirectiveLine;
use crate::request::{Component, Script};
use crate::slurm::Opt;
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::pbs_resources::{self, Fate, NodePart, Part, Resource};
use crate::slurm::values::{digits, size, time};
use crate::slurm::words::Place;
use crate::text::shown;

/// One `-l` and its value.
struct List<'a> {
    script: &'a Script,
    option: Place,
    value: Part<'a>,
}

pub fn check(lines: &[DirectiveLine<'_>], job: &Component, findings: &mut Collector) {
    let lists: Vec<_> = lines.iter().flat_map(lists_in).collect();
    let mut asked = BTreeMap::new();
    for (list, resource) in resources_in(&lists) {
        match (resource.name, resource.fate()) {
            (b"nodes", _) => list.check_properties(resource, findings),
            (b"walltime" | b"cput", _) if resource.whole.span() == resource.field.span() => {
                list.check_seconds(resource.value, findings)
            }
            (b"mem" | b"file", _) => list.check_bytes(resource.value, findings),
            (_, Fate::Translated) => {}
            // A script that is written for both schedulers asks twice.
            (_, Fate::DroppedFor(option, _))
                if *asked.entry(option).or_insert_with(|| asks_for(job, option)) => {}
            _ if resource.value.text == b"0" => {}
            _ => list.report_dropped(resource, findings),
        }
    }
    if is_left_to_script(job, Opt::Time) {
        check_repeats(&lists, &["walltime", "cput", "pcput"], time::minutes, findings);
    }
    if is_left_to_script(job, Opt::Mem) {
        check_repeats(&lists, &["mem"], size::mebibytes, findings);
    }
}

fn asks_for(job: &Component, option: Opt) -> bool {
    match option {
        Opt::Gres => job.settings().any(|setting| setting.asks_for_gpus()),
        _ => job.settings().any(|setting| setting.is_rival_of(option, b"")),
    }
}

fn lists_in<'a>(line: &'a DirectiveLine<'a>) -> impl Iterator<Item = List<'a>> {
    let script = line.script;
    Getopt::new(line.table, &line.words, 0).filter_map(move |token| match token {
        Token::Option { spec, value: Some(text), words } if spec.letter == Some(b'l') => {
            let words = line.words.get(words)?;
            let option = edit::spanning(&words.first()?.place, &words.last()?.place);
            let start = edit::part_of(script, &option, text)?.span.start;
            Some(List { script, option, value: Part { text, start } })
        }
        _ => None,
    })
}

fn resources_in<'a>(lists: &'a [List<'a>]) -> impl Iterator<Item = (&'a List<'a>, Resource<'a>)> {
    lists.iter().flat_map(|list| pbs_resources::as_meant(list.value).map(move |it| (list, it)))
}

/// sbatch makes one option of all these `names`, so the last resource wins. Only the first name
/// means what that option does.
fn check_repeats(
    lists: &[List<'_>],
    names: &[&str],
    amount_of: fn(&[u8]) -> Option<u64>,
    findings: &mut Collector,
) {
    let given: Vec<_> = resources_in(lists)
        .filter(|(_, resource)| resource.whole.span() == resource.field.span())
        .filter_map(|(list, resource)| {
            let is_main = names.iter().position(|name| name.as_bytes() == resource.name)? == 0;
            Some((list, resource.whole, is_main, amount_of(resource.value.text)?))
        })
        .collect();
    let Some((&(last_list, last, last_is_main, in_force), earlier)) = given.split_last() else {
        return;
    };
    let mut lost = earlier.iter().filter(|&&(_, _, is_main, amount)| is_main && amount != in_force);
    if last_is_main {
        for &(list, resource, ..) in lost {
            findings.add(Id::RepeatedOption, Effect::Silent, |finding| {
                finding
                    .saying(format!(
                        "{} has no effect, as {} on line {} replaces it",
                        shown(resource.text),
                        shown(last.text),
                        last_list.option.line
                    ))
                    .at(list.source(resource))
                    .fix(list.remove(resource))
            });
        }
    } else if let Some((list, walltime, ..)) = lost.next_back() {
        findings.add(Id::RepeatedOption, Effect::Silent, |finding| {
            finding
                .saying(format!(
                    "sbatch takes {} for the time limit, so it replaces {} on line {}",
                    shown(last.text),
                    shown(walltime.text),
                    list.option.line
                ))
                .at(last_list.source(last))
                .fix(last_list.remove(last))
        });
    }
}

impl List<'_> {
    fn place(&self, part: Part<'_>) -> Place {
        Place { line: self.option.line, span: part.span() }
    }

    fn source(&self, part: Part<'_>) -> Source {
        edit::source(self.script, &self.place(part))
    }

    /// Removes the part with one of its delimiters, or the whole option if it has no other part.
    fn remove(&self, part: Part<'_>) -> Fix {
        let mut place = self.place(part);
        if part == self.value {
            return edit::remove(self.script, &self.option);
        } else if part.start == self.value.start {
            place.span.end += 1;
        } else {
            place.span.start -= 1;
        }
        edit::replace(self.script, &place, "")
    }

    fn check_seconds(&self, value: Part<'_>, findings: &mut Collector) {
        let Some(seconds) = digits(value.text).filter(|&seconds| seconds > 0) else {
            return;
        };
        findings.add(Id::PbsWalltimeSeconds, Effect::Silent, |finding| {
            let time = format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            finding
                .saying(format!(
                    "TORQUE reads {seconds} as seconds, but sbatch reads it as minutes"
                ))
                .at(self.source(value))
                .fix(edit::replace(self.script, &self.place(value), time))
        });
    }

    /// sbatch drops the `b` of any size, which leaves a number of megabytes.
    fn check_bytes(&self, value: Part<'_>, findings: &mut Collector) {
        let [number @ .., b'b' | b'B'] = value.text else {
            return;
        };
        let Some(bytes) = digits(number).filter(|&bytes| bytes > 0) else {
            return;
        };
        findings.add(Id::BadSize, Effect::Silent, |finding| {
            let size = format!("{}mb", bytes.div_ceil(1 << 20));
            finding
                .saying(format!(
                    "TORQUE reads {} as bytes, but sbatch reads it as megabytes",
                    shown(value.text)
                ))
                .at(self.source(value))
                .fix(edit::replace(self.script, &self.place(value), size))
        });
    }

    fn check_properties(&self, nodes: Resource<'_>, findings: &mut Collector) {
        let gpus = pbs_resources::node_parts(nodes.value).find_map(|part| match part {
            NodePart::Gpus(count) => digits(count),
            _ => None,
        });
        for part in pbs_resources::node_parts(nodes.value) {
            let NodePart::Property(property) = part else { continue };
            findings.add(Id::PbsNodeProperty, Effect::StopsTheJob, |finding| {
                let name = shown(property.text);
                let finding = finding
                    .saying(format!("sbatch takes the property \"{name}\" for the name of a node"))
                    .at(self.source(property))
                    .fix(self.remove(property));
                match gpus {
                    _ if property.text.contains(&b'=') => finding,
                    // `gpus=` cannot name a type, and sbatch refuses it beside a --gres that does.
                    Some(count) => finding.aside(format!(
                        "that allows any GPU: if {name} is a type of GPU, also replace gpus={count} \
                         with a line #SBATCH --gres=gpu:{name}:{count}"
                    )),
                    None => finding.aside(format!(
                        "if the nodes have it as a feature, add #SBATCH --constraint={name}"
                    )),
                }
            });
        }
    }

    fn report_dropped(&self, resource: Resource<'_>, findings: &mut Collector) {
        findings.add(Id::PbsResourceDropped, Effect::Silent, |finding| {
            let finding = finding
                .saying(format!(
                    "sbatch does not translate {}=, so the job does not get it",
                    shown(resource.name)
                ))
                .at(self.source(resource.whole));
            match resource.fate() {
                _ if resource.has_more_values() => finding
                    .aside("ask for it with an #SBATCH option, or remove it with all its values"),
                Fate::DroppedFor(option, start) => {
                    let value = edit::quoted(resource.value.text);
                    let word = [format!("--{option}={start}").as_bytes(), &value].concat();
                    finding.fix(edit::insert_directive(self.script, word))
                }
                _ => finding.fix(self.remove(resource.whole)),
            }
        });
    }
}
