//! Where a profile and its cluster disagree. What the profile leaves unsaid is no difference.

use std::collections::{HashMap, HashSet};

use crate::failure::Diagnostic;
use crate::site::{Partition, PartitionGpus, Policy, Profile};
use crate::slurm::values::time;
use crate::text::{escaped, listed, shown};
use crate::toolkit::clusters::cluster::{Cluster, Gpus, LivePartition};
use crate::toolkit::clusters::draft;

pub fn wrong_cluster(profile: &Profile, cluster: &Cluster) -> Option<Diagnostic> {
    let meant =
        profile.cluster.as_ref().filter(|_| !profile.is_of_cluster(cluster.name.as_bytes()))?;
    let (meant, found) = (shown(meant), shown(&cluster.name));
    let conf = escaped(profile.slurm_conf.as_deref().unwrap_or_default());
    Some(diagnostic(
        format!("its slurm-conf {conf} leads to cluster {found}, not to {meant}"),
        format!("every command would go to {found}; name {meant}'s own slurm.conf"),
    ))
}

/// Whether nothing but SLURM_CONF sends the profile's commands to its cluster.
pub fn goes_by_conf_alone(profile: &Profile) -> bool {
    profile.slurm_conf.is_some() && !profile.routes_both_ways
}

/// `there` is how a message names the cluster.
pub fn in_route(profile: &Profile, cluster: &Cluster, there: &str) -> Option<Diagnostic> {
    let federation = shown(cluster.federation.as_ref().filter(|_| goes_by_conf_alone(profile))?);
    Some(diagnostic(
        format!(
            "{there} is in the federation {federation}, so its jobs may run on another cluster"
        ),
        "add route = \"both\"".into(),
    ))
}

pub fn in_partitions(policy: &Policy, cluster: &Cluster, there: &str) -> Vec<Diagnostic> {
    if cluster.hidden.contains(&"partitions") {
        return Vec::new();
    }
    let live: HashMap<&str, &LivePartition> =
        cluster.partitions.iter().map(|partition| (partition.name.as_str(), partition)).collect();
    let live_names = listed(cluster.partitions.iter().map(|partition| &partition.name));

    let mut diagnostics = Vec::new();
    for partition in &policy.partitions {
        let name = shown(&partition.name);
        let Some(live) = live.get(partition.name.as_str()) else {
            diagnostics.push(diagnostic(
                format!("partition {name} is in the file, but not on {there}"),
                format!("remove it; the partitions there are: {live_names}"),
            ));
            continue;
        };
        diagnostics.extend(stale_keys(partition, live).map(|(written, actual, help)| {
            diagnostic(
                format!("partition {name} has {written} in the file, but {actual} on {there}"),
                help,
            )
        }));
    }
    let known: HashSet<&String> =
        policy.partitions.iter().map(|partition| &partition.name).collect();
    let is_new = |live: &&LivePartition| !known.is_empty() && !known.contains(&live.name);
    diagnostics.extend(cluster.partitions.iter().filter(is_new).map(|live| {
        diagnostic(
            format!("partition {} is on {there}, but not in the file", shown(&live.name)),
            format!("add {}", draft::entry(live)),
        )
    }));
    diagnostics
}

/// For each key that is out of date: what the file says, what the cluster says, and the remedy.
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

fn diagnostic(message: String, help: String) -> Diagnostic {
    Diagnostic { message, excerpt: None, help: Some(help) }
}
