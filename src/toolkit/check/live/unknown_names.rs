//! The names in defaults and rules that a cluster lacks.

use std::collections::BTreeSet;

use super::mentions::Mention;
use crate::failure::Diagnostic;
use crate::system::slurm_client::{Client, Route};
use crate::text::{listed, shown};
use crate::toolkit::clusters::cluster::Cluster;
use crate::toolkit::clusters::inventory::Resource;
use crate::toolkit::clusters::survey::{self, Asker};

/// Each mention, with the difference if the cluster surely lacks the name. `there` names the cluster.
pub fn on(
    cluster: &Cluster,
    there: &str,
    mentions: &BTreeSet<Mention>,
    (client, route, asker): (Client<'_>, &Route, Asker),
) -> Vec<(Mention, Option<Diagnostic>)> {
    let mut inventory = cluster.inventory.clone();
    for resource in BTreeSet::from_iter(mentions.iter().map(|mention| mention.resource)) {
        let names = survey::names(client, route, cluster, resource, asker);
        inventory.extend(names.map(|names| (resource, names)));
    }
    let diagnostic = |mention: &Mention| {
        let known = inventory.get(&mention.resource).filter(|known| !mention.is_among(known))?;
        let name = if mention.resource == Resource::Node && !mention.is_pattern() {
            let mut hosts = survey::hosts(client, route, &mention.name)?;
            // Slurm also takes a feature for the nodes that have it.
            let features = inventory.get(&Resource::Feature)?;
            hosts.retain(|host| {
                !known.contains(host)
                    && !cluster.node_aliases.contains(host)
                    && !features.contains(host)
            });
            Some(listed(hosts)).filter(|hosts| !hosts.is_empty())?
        } else {
            shown(&mention.name)
        };
        let (one, many) = mention.resource.words();
        let subject = match &mention.rule {
            Some(rule) => format!("rule {} names", shown(rule)),
            None if mention.resource == Resource::Partition => "a default sends jobs to".into(),
            None => "a default names".into(),
        };
        let verdict = if mention.is_pattern() {
            format!("which matches none on {there}")
        } else {
            format!("which {there} lacks")
        };
        let help = match mention.resource {
            _ if known.is_empty() => format!("it has no {many}"),
            Resource::Partition => {
                let names = cluster.partitions.iter().map(|partition| &partition.name);
                format!("its {many} are: {}", listed(names))
            }
            _ => format!("its {many} are: {}", listed(known)),
        };
        let message = format!("{subject} {one} {name}, {verdict}");
        Some(Diagnostic { message, excerpt: None, help: Some(help) })
    };
    mentions.iter().map(|mention| (mention.clone(), diagnostic(mention))).collect()
}
