//! Requests for GPUs that Slurm refuses or cuts down. A site may have other generic resources, of any name.

use bstr::ByteSlice;

use super::edit;
use super::mistakes::{Effect, Mistakes};
use crate::findings::{Finding, Id, Scope};
use crate::request::{Component, Origin, Request, Setting};
use crate::slurm::Opt;
use crate::slurm::release::{Release, Releases};
use crate::slurm::values::{digits, gres};
use crate::text::shown;

pub fn ends_in_count(entry: &[u8]) -> bool {
    entry.rsplit_str(":").next().and_then(digits).is_some()
}

/// What was meant by a value of `--gres`, or of `--gpus` and its kin, that is surely wrong.
pub fn repaired(option: &str, value: &[u8]) -> Option<Vec<u8>> {
    let repair = if option == "gres" { resource } else { type_and_count };
    let entries = value.split_str(",").map(|entry| repair(entry).unwrap_or_else(|| entry.into()));
    Some(bstr::join(",", entries)).filter(|meant| meant != value)
}

fn resource(entry: &[u8]) -> Option<Vec<u8>> {
    let entry = gres::without_prefix(entry);
    if digits(entry).is_some() {
        return Some([b"gpu:", entry].concat());
    }
    let (name, rest) = entry.split_once_str(":").unwrap_or((entry, b"1"));
    matches!(name.to_ascii_lowercase().as_slice(), b"gpu" | b"gpus" | b"ngpus").then_some(())?;
    let rest = type_and_count(rest).or_else(|| match rest {
        b"" => Some(b"1".into()),
        _ => (name != b"gpu").then(|| rest.into()),
    })?;
    Some([b"gpu:", rest.as_slice()].concat())
}

fn type_and_count(entry: &[u8]) -> Option<Vec<u8>> {
    gres::gpus_in_option(entry).uncounted.then_some(())?;
    let fields: Vec<_> = entry.split_str(":").filter(|field| !field.is_empty()).collect();
    match *fields.as_slice() {
        [count] if digits(count).is_some() => Some(count.into()),
        [count, kind] if digits(count).is_some() => Some([kind, b":", count].concat()),
        [kind, count] if digits(count).is_some() => Some([kind, b":", count].concat()),
        [kind] | [kind, _] if entry.contains(&b':') => Some([kind, b":1"].concat()),
        _ => None,
    }
}

/// Only for where no profile is known, as one may add the GPU.
pub fn share_without_gpu(request: &Request, possible: Releases) -> Option<Finding> {
    let has_gpu = |job: &Component| {
        job.settings()
            .any(|it| it.asks_for_gpus() || it.name == Opt::Gres || it.name == Opt::NtasksPerGpu)
    };
    (!request.components.iter().any(has_gpu)).then_some(())?;
    let job = request.components.first()?;
    let (share, releases, instead) = match job.given(Opt::MemPerGpu) {
        Some(memory) => (memory, Releases::ALL, "--mem"),
        None => (job.given(Opt::CpusPerGpu)?, Releases::since(Release::V23_02), "--cpus-per-task"),
    };
    let message = format!("Slurm refuses --{} in a job with no GPU", share.name);
    let finding = Finding::new(Id::GpuRequired, message)
        .at(request.source_marking(share, b""))
        .fix(request.script.as_ref().map(|script| edit::insert_directive(script, "--gres=gpu:1")))
        .aside(format!("or use {instead}"));
    Some(Finding { stops_the_job: true, ..finding }.within(Scope::of(releases, possible)?))
}

/// sbatch puts both into one list, with `--gres` last, and the last count wins.
pub fn asked_twice(request: &Request, job: &Component, mistakes: &mut Mistakes) -> Option<()> {
    let (per_node, list) = (job.given(Opt::GpusPerNode)?, job.given(Opt::Gres)?);
    let (lost, kept) = (gres::gpus_in_option(per_node.text()), gres::gpus_in_list(list.text()));
    let in_script = |setting: &Setting| matches!(setting.origin, Origin::Script(_));
    let is_replaced = lost.counts.keys().eq(kept.counts.keys()) && lost.counts != kept.counts;
    let is_settled = mistakes.has_settled(per_node) || mistakes.has_settled(list);
    // A --gres from outside the script overrides on purpose.
    (is_replaced && in_script(list) && !is_settled).then_some(())?;
    let describe = |finding: Finding| {
        let (old, new) = (shown(per_node.word()), shown(list.word()));
        let finding = finding
            .saying(format!("{old} has no effect, as {new} replaces it"))
            .at(request.source(per_node));
        if in_script(per_node) && !edit::is_translated(request, per_node) {
            let aside = "if that is the number you want, put it in --gres";
            return finding.fix(edit::without(request, per_node)).aside(aside);
        }
        let is_gpu = |entry: &[u8]| !gres::gpus_in_list(entry).counts.is_empty();
        let others = list.text().split_str(",").filter(|entry| !is_gpu(entry)).map(Vec::from);
        let wanted = per_node.text().split_str(",").map(|entry| [b"gpu:", entry].concat());
        finding.fix(edit::with_value(request, list, &bstr::join(",", wanted.chain(others))))
    };
    // Later releases refuse the pair.
    mistakes.on(Releases::until(Release::V25_11), |mistakes| {
        mistakes.add(Id::RepeatedOption, Effect::Silent, describe);
    });
    Some(())
}
