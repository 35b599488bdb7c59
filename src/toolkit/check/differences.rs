//! Where a profile and its cluster disagree. What the profile leaves unsaid is no difference.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::failure::Problem;
use crate::site::{Partition, PartitionGpus, Policy, Profile};
use crate::slurm::values::time;
use crate::text::{escaped, listed, shown};
use crate::toolkit::clusters::cluster::{Cluster, Gpus, LivePartition};
use crate::toolkit::clusters::draft;

/// Whether there is anything to compare.
pub fn names_partitions(policy: &Policy) -> bool {
    !policy.partitions.is_empty() || !added_partitions(policy).is_empty()
}

pub fn between(profile: &Profile, policy: &Policy, cluster: &Cluster) -> Vec<Problem> {
    let there = match &profile.cluster {
        None => format!("the local cluster {}", shown(&cluster.name)),
        Some(_) if profile.is_of_cluster(cluster.name.as_bytes()) => shown(&cluster.name),
        Some(meant) => {
            let (meant, found) = (shown(meant), shown(&cluster.name));
            let conf = escaped(profile.slurm_conf.as_deref().unwrap_or_default());
            return vec![problem(
                format!("its slurm-conf {conf} leads to cluster {found}, not to {meant}"),
                format!("every command would go to {found}; name {meant}'s own slurm.conf"),
            )];
        }
    };
    let live: HashMap<&str, &LivePartition> =
        cluster.partitions.iter().map(|partition| (partition.name.as_str(), partition)).collect();
    let its_own = listed(cluster.partitions.iter().map(|partition| &partition.name));

    let mut problems = Vec::new();
    for name in added_partitions(policy).into_iter().filter(|name| !live.contains_key(name)) {
        problems.push(problem(
            format!("a default sends jobs to partition {}, which {there} lacks", shown(name)),
            format!("its partitions are: {its_own}"),
        ));
    }
    for partition in &policy.partitions {
        let name = shown(&partition.name);
        let Some(live) = live.get(partition.name.as_str()) else {
            problems.push(problem(
                format!("partition {name} is in the file, but not on {there}"),
                format!("remove it; the partitions there are: {its_own}"),
            ));
            continue;
        };
        problems.extend(stale_keys(partition, live).map(|(written, actual, help)| {
            problem(
                format!("partition {name} has {written} in the file, but {actual} on {there}"),
                help,
            )
        }));
    }
    let known: HashSet<&String> =
        policy.partitions.iter().map(|partition| &partition.name).collect();
    let is_new = |live: &&LivePartition| !known.is_empty() && !known.contains(&live.name);
    problems.extend(cluster.partitions.iter().filter(is_new).map(|live| {
        problem(
            format!("partition {} is on {there}, but not in the file", shown(&live.name)),
            format!("add {}", draft::entry(live)),
        )
    }));
    problems
}

/// Those that the profile's defaults and its rules' defaults name.
fn added_partitions(policy: &Policy) -> BTreeSet<&str> {
    let presets = policy.rules.iter().flat_map(|rule| &rule.defaults).chain(&policy.defaults);
    presets
        .filter(|preset| preset.name == "partition")
        .flat_map(|preset| preset.value.as_deref().unwrap_or_default().split(','))
        .filter(|name| !name.is_empty())
        .collect()
}

/// For each: what the file says, what the cluster says, and the remedy.
fn stale_keys(
    written: &Partition,
    live: &LivePartition,
) -> impl Iterator<Item = (String, String, String)> {
    let default = (written.is_default && !live.is_default).then(|| {
        let help = "move the mark to the partition with a * in sinfo, or remove it";
        ("default = true".into(), "is not the default".into(), help.into())
    });
    let limit = written.max_time.zip(live.max_time).filter(|(written, live)| written != live).map(
        |(written, live)| {
            let (written, live) = (time::spell(written), time::spell(live));
            let help = format!("write max-time = \"{live}\"");
            (format!("a time limit of {written}"), live, help)
        },
    );
    let gpus = written.gpus.as_ref().zip(live.gpus.as_ref());
    let gpus = gpus.filter(|(written, live)| !describes(written, live)).map(|(written, live)| {
        let safe = live.for_site_file();
        let reason = match (written, &safe) {
            (PartitionGpus::Typed(types), PartitionGpus::Untyped(_)) if !types.is_empty() => {
                "; where a node has several types or untyped GPUs, a table rejects good jobs"
            }
            _ => "",
        };
        let actual = draft::gpus_value(&safe);
        let help = format!("write gpus = {actual}{reason}");
        (format!("gpus = {}", draft::gpus_value(written)), actual, help)
    });
    [default, limit, gpus].into_iter().flatten()
}

fn describes(written: &PartitionGpus, live: &Gpus) -> bool {
    *written == PartitionGpus::Untyped(live.total) || *written == live.for_site_file()
}

fn problem(message: String, help: String) -> Problem {
    Problem { message, excerpt: None, help: Some(help) }
}
