//! Guesses which GPU a mistaken request meant, and spells it rightly.

use bstr::{BString, ByteSlice};

use super::fixes::setting_to;
use super::job::Job;
use crate::findings::Fix;
use crate::request::Setting;
use crate::site::Partition;
use crate::slurm::Opt;
use crate::slurm::values::{digits, gres};
use crate::text::{misspelt, nearest};

/// Sorted, and each once.
pub fn types_in<'p>(partitions: impl IntoIterator<Item = &'p Partition>) -> Vec<&'p str> {
    let mut types: Vec<&str> = partitions
        .into_iter()
        .filter_map(Partition::gpu_types)
        .flat_map(|types| types.keys())
        .map(String::as_str)
        .collect();
    types.sort_unstable();
    types.dedup();
    types
}

/// A type that is part of what was written, as v100 is of `tesla_v100`, or of which that is a part, as `3080` is.
pub fn type_resembling<'t>(written: &[u8], types: &[&'t str]) -> Option<&'t str> {
    let written = written.to_str_lossy().to_lowercase();
    let overlaps = |name: &&str| {
        written.contains(&name.to_lowercase())
            || written.len() > 2 && name.to_lowercase().contains(&written)
    };
    nearest(&written, types.iter().copied().filter(overlaps))
}

/// Where nothing is like it, one that the job's partition has.
pub fn type_meant<'j>(job: &Job<'j>, written: &[u8]) -> Option<&'j str> {
    let policy = job.context.policy;
    let all = types_in(&policy.partitions);
    let at_hand = types_in(job.partitions().into_iter().filter_map(|name| policy.partition(name)));
    let text = written.to_str_lossy();
    type_resembling(written, &all)
        .or_else(|| misspelt(&text, all.iter().copied()))
        .or_else(|| nearest(&text, if at_hand.is_empty() { all } else { at_hand }))
}

/// A second `--gres` would replace the first, so its other entries are kept.
pub fn one_gpu(job: &Job<'_>) -> Fix {
    if let Some(zeroed) = [Opt::Gpus, Opt::GpusPerNode, Opt::GpusPerTask]
        .into_iter()
        .find(|name| job.options.get(*name).is_some())
    {
        return setting_to(job, zeroed, "1");
    }
    let types = types_in(&job.context.policy.partitions);
    let (mut entries, mut gpu) = (Vec::new(), BString::from("gpu:1"));
    for entry in job.options.value(Opt::Gres).unwrap_or_default().split_str(",") {
        match meant_as_gpu(gres::without_prefix(entry), &types) {
            Some(meant) => gpu = meant,
            None => entries.push(entry),
        }
    }
    entries.push(&gpu);
    setting_to(job, Opt::Gres, bstr::join(",", entries))
}

/// `GPU:2`, `gpus:2`, `a100:2`, `2` and `gpu:a100:0` all stand for a GPU request that Slurm does not see.
fn meant_as_gpu(entry: &[u8], types: &[&str]) -> Option<BString> {
    let fields: Vec<&[u8]> = entry.splitn(4, |byte| b":=".contains(byte)).collect();
    let known =
        |field: &[u8]| types.iter().find(|name| name.as_bytes().eq_ignore_ascii_case(field));
    let name = fields.first()?.to_ascii_lowercase();
    if !(matches!(name.as_slice(), b"" | b"gpu" | b"gpus" | b"none")
        || digits(&name).is_some()
        || known(&name).is_some())
    {
        return None;
    }
    let kind = fields
        .iter()
        .find_map(|field| known(field))
        .map(|kind| format!("{kind}:"))
        .unwrap_or_default();
    Some(
        format!("gpu:{kind}{}", fields.last().and_then(|field| digits(field)).unwrap_or(1).max(1))
            .into(),
    )
}

/// The setting with `right` in place of the type `wrong`, or with no type there.
pub fn with_type(job: &Job<'_>, setting: &Setting, wrong: &[u8], right: Option<&str>) -> Fix {
    let is_list = [Opt::Gres, Opt::TresPerTask].contains(&setting.name);
    let entries = setting.text().split_str(",").map(|entry| {
        // In `gpu:gpu:1` it is the second that is the type.
        let name_length =
            if is_list { entry.find("gpu:").map_or(entry.len(), |at| at + 4) } else { 0 };
        let (name, rest) = entry.split_at_checked(name_length).unwrap_or((entry, &[]));
        match (rest.strip_prefix(wrong), right) {
            (Some(count @ ([] | [b':' | b'=', ..])), Some(right)) => {
                [name, right.as_bytes(), count].concat()
            }
            (Some([b':' | b'=', count @ ..]), None) => [name, count].concat(),
            (Some([]), None) => [name, b"1"].concat(),
            _ => entry.to_vec(),
        }
    });
    setting_to(job, setting.name, bstr::join(",", entries))
}
