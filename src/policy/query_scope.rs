//! What a query itself says about the clusters that it covers.

use super::call::Call;
use crate::request::{Origin, Request};
use crate::site::Profile;
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::variables;

/// Whether the user names clusters. Such a query gets no route: sacct would add our cluster to theirs,
/// and sreport would refuse the two together.
pub fn names_clusters(call: &Call<'_>) -> bool {
    let line = &call.line;
    match line.command {
        Command::Sacct => line.has(Opt::Clusters) || line.has(Opt::Allclusters),
        Command::Sreport => {
            let as_word = |word: &[u8]| {
                starts_with(word, "clu") && word.contains(&b'=') || starts_with(word, "all_c")
            };
            line.has(Opt::Cluster)
                || line.has(Opt::AllClusters)
                || line.plain_words().any(|word| as_word(word))
                || call.is_plain() && call.env.get(variables::REPORT_CLUSTER).is_some()
        }
        _ => line.has(Opt::Clusters),
    }
}

/// Whether the user asks for a whole federation, which `--clusters` would narrow to one cluster again.
pub fn covers_federation(call: &Call<'_>, profile: &Profile, request: &Request) -> bool {
    let command = call.name.command;
    let option = |name: Opt| request.components.first().and_then(|options| options.get(name));
    let is_set_for_sreport = |name| command == Command::Sreport && call.env.get(name).is_some();
    let only_shows = match command {
        // Its `--sibling` names a cluster to take the job from.
        Command::Scancel => false,
        // Its other verbs change a job, and must find the right one.
        Command::Scontrol => {
            call.line.plain_words().next().is_some_and(|verb| starts_with(verb, "sho"))
        }
        _ => true,
    };
    if !only_shows || option(Opt::Local).is_some() || is_set_for_sreport(variables::REPORT_LOCAL) {
        return false;
    }
    let widening = || [Opt::Federation, Opt::Sibling].into_iter().filter_map(option);
    // With neither SLURM_CONF nor `--clusters` the local cluster answers, and it may be no member.
    // An option on the command line is worth that risk. A variable, which may be set for every call,
    // counts only if the profile's cluster answers anyway.
    widening().any(|setting| matches!(setting.origin, Origin::CommandLine(_)))
        || (widening().next().is_some() || is_set_for_sreport(variables::REPORT_FEDERATION))
            && (profile.slurm_conf.is_some() || call.is_local(profile))
}

fn starts_with(word: &[u8], prefix: &str) -> bool {
    word.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix.as_bytes()))
}
