//! Writes the profile as a Lua table, in front of the fixed program.

use super::coverage::{Coverage, JobKinds};
use crate::site::{Partition, PartitionGpus, Policy, Profile};
use crate::slurm::values::UNLIMITED;
use crate::text::{escaped, is_unprintable};
use crate::toolkit::clusters::toml_text::table;

const PROGRAM: &str = include_str!("job_submit.lua");

pub fn job_submit(profile: &Profile, policy: &Policy, coverage: &Coverage) -> String {
    let mut lines = vec![
        format!("-- job_submit.lua for the profile {}.", escaped(&profile.name)),
        "-- Made by `slurmwrap export job-submit`. Change the site file and export it again."
            .into(),
    ];
    lines.extend((!coverage.caveats.is_empty()).then(|| "--".into()));
    lines.extend(coverage.caveats.iter().map(|caveat| format!("-- {caveat}")));

    lines.push("\nlocal site = {".into());
    let texts = [
        ("profile", Some(profile.name.as_str())),
        ("cluster", profile.cluster.as_deref()),
        ("help", policy.help.as_deref()),
        ("added_partition", policy.partition_in_defaults()),
        (
            "slurms_partition",
            policy.slurm_default_partition().map(|partition| partition.name.as_str()),
        ),
    ];
    lines.extend(
        texts.iter().filter_map(|(key, text)| Some(format!("  {key} = {},", quoted((*text)?)))),
    );
    lines.push(format!("  enforce = {},", !policy.only_warns));
    lines.push(format!("  settles_partition = {},", kinds(coverage.settles_partition)));
    lines.push("  checks = {".into());
    lines.extend(
        coverage
            .checks
            .iter()
            .map(|(id, jobs)| format!("    [\"{}\"] = {},", id.name(), kinds(*jobs))),
    );
    lines.push("  },\n  partitions = {".into());
    lines.extend(policy.partitions.iter().map(|partition| format!("    {},", entry(partition))));
    lines.push("  },\n}\n".into());
    lines.push(PROGRAM.into());
    lines.join("\n")
}

fn kinds(JobKinds { batch, interactive }: JobKinds) -> String {
    format!("{{ batch = {batch}, interactive = {interactive} }}")
}

fn entry(partition: &Partition) -> String {
    let minutes = partition.max_time.map(|limit| match limit {
        UNLIMITED => "minutes = math.huge".into(),
        _ => format!("minutes = {limit}"),
    });
    let gpus = partition.gpus.as_ref().map(|gpus| match gpus {
        PartitionGpus::Untyped(count) => format!("gpus = {count}"),
        PartitionGpus::Typed(types) => {
            let pairs = types.iter().map(|(kind, count)| format!("[{}] = {count}", quoted(kind)));
            format!("types = {}", table(pairs))
        }
    });
    table(
        [Some(format!("name = {}", quoted(&partition.name))), minutes, gpus].into_iter().flatten(),
    )
}

/// Lua 5.1 has only decimal escapes, of single bytes.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if is_unprintable(c) => {
            c.to_string().bytes().map(|byte| format!("\\{byte:03}")).collect()
        }
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
