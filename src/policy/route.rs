//! Sends a command to its profile's cluster, and to no other.

use bstr::ByteSlice;

use super::{Call, Plan, Role, fixes};
use crate::failure::{Failure, Status};
use crate::findings::{Finding, Fix, Id, Source};
use crate::request::{CommandLine, Component, Origin, Request, Setting};
use crate::site::{Profile, Site};
use crate::slurm::command::Command;
use crate::slurm::variables;
use crate::text::shown;

/// Job ids are per cluster, so a step sent elsewhere fails, or starts in an unrelated job.
pub fn step(call: &Call<'_>, profile: &Profile, plan: &mut Plan) {
    let Some(cluster) = &profile.cluster else {
        return;
    };
    let request = Request::of(&call.line, call.env, call.table, None);
    match call.env.non_empty(variables::CLUSTER_NAME) {
        Some(enclosing) if !profile.is_of_cluster(enclosing) => {
            let message = format!(
                "this is a job on {}, where {} cannot start a step for {}",
                shown(enclosing),
                call.name,
                shown(cluster)
            );
            let source =
                Source::Variable { name: variables::CLUSTER_NAME.into(), value: enclosing.clone() };
            let aside = format!(
                "for a step in this job; for a new job on {}, leave this one first",
                shown(cluster)
            );
            plan.findings.push(
                Finding::new(Id::InsideOtherJob, message)
                    .at(source)
                    .fix(Fix::Call("srun".into()))
                    .aside(aside),
            );
        }
        Some(_) if request.clusters().is_none_or(|chosen| profile.is_of_cluster(chosen.text())) => {
        }
        _ => {
            insist(call, profile, &request, plan);
            forget_working_cluster(call, profile, plan);
        }
    }
}

/// Routes a query, an attachment or a new job.
pub fn command(
    call: &Call<'_>,
    site: &Site<'_>,
    profile: &Profile,
    request: &Request,
    plan: &mut Plan,
) -> Result<(), Failure> {
    let is_query = plan.role == Role::Query;
    if profile.cluster.is_none() {
        if is_query && !call.is_plain() {
            plan.added.extend(partition_filter(site, profile, request));
        }
    } else if !profile.serves(call.name.command) {
        return unroutable(call, profile);
    } else if is_query && query_names_clusters(&call.line) {
        return Ok(());
    } else if !call.is_plain() {
        insist(call, profile, request, plan);
    } else if request.clusters().is_none() && !call.is_local(profile) {
        send(call, profile, false, plan);
    } else if plan.role == Role::NewJob {
        // One that the user's own `--clusters` overrode would still reach the job, and send its srun elsewhere.
        let names_another =
            |name: &&str| call.env.get(name).is_some_and(|value| !profile.is_of_cluster(value));
        variables::CLUSTER_CHOICE
            .into_iter()
            .filter(names_another)
            .for_each(|name| plan.unset_variable(call.env, name));
    }

    if !is_query && profile.cluster.is_some() {
        forget_working_cluster(call, profile, plan);
    }
    let waits_for_steps = |component: &Component| {
        ["overlap", "exclusive"].iter().all(|name| component.get(name).is_none())
    };
    if plan.role == Role::Attach
        && call.line.has("pty")
        && request.components.iter().all(waits_for_steps)
    {
        plan.added.push(Setting::added(
            "overlap",
            None,
            "or the shell would wait for the job's steps to end",
        ));
    }
    Ok(())
}

/// A suffix beats the environment and the script, and cannot be squared with another cluster on the command line.
fn insist(call: &Call<'_>, profile: &Profile, request: &Request, plan: &mut Plan) {
    let cluster = shown(profile.cluster.as_deref().unwrap_or_default());
    let mut others: Vec<&Setting> =
        request.components.iter().filter_map(|component| component.get("clusters")).collect();
    others.retain(|setting| !profile.is_of_cluster(setting.text()));
    others.dedup();
    for other in &others {
        let named = shown(other.text());
        let finding = match &other.origin {
            Origin::CommandLine(_) => Finding::new(
                Id::ClusterConflict,
                format!("{} is for {cluster}, but the command line names \"{named}\"", call.name),
            )
            .aside(format!("or call plain {}, where your choice wins", call.name.command.name())),
            _ => Finding::new(
                Id::ClusterOverridden,
                format!("{} goes to {cluster}, not to \"{named}\"", call.name),
            ),
        };
        plan.findings.push(finding.at(request.source(other)).fix(fixes::removal(other)));
    }
    // `#SBATCH -M` beats SLURM_CONF. A query has only variables to overcome, and those are unset.
    send(call, profile, !others.is_empty() && plan.role != Role::Query, plan);
}

fn send(call: &Call<'_>, profile: &Profile, needs_option: bool, plan: &mut Plan) {
    if let Some(conf) = &profile.slurm_conf {
        plan.set_variable(call.env, variables::CONF, conf);
    }
    if let Some(option) =
        call.name.command.cluster_option().filter(|_| needs_option || profile.slurm_conf.is_none())
    {
        plan.added.push(Setting::added(
            option,
            profile.cluster.as_deref().map(Into::into),
            "the profile's cluster",
        ));
    }
    variables::CLUSTER_CHOICE.iter().for_each(|name| plan.unset_variable(call.env, name));
}

/// A new job must not inherit it at all. For a job that exists, it does harm only if it names another cluster.
fn forget_working_cluster(call: &Call<'_>, profile: &Profile, plan: &mut Plan) {
    let named =
        call.env.get(variables::WORKING_CLUSTER).and_then(|value| value.split_str(":").next());
    if plan.role == Role::NewJob || !named.is_some_and(|name| profile.is_of_cluster(name)) {
        plan.unset_variable(call.env, variables::WORKING_CLUSTER);
    }
}

/// A route beside the user's choice would add to it in sacct, and be refused by sreport.
fn query_names_clusters(line: &CommandLine) -> bool {
    let starts = |word: &[u8], prefix: &str| {
        word.get(..prefix.len()).is_some_and(|head| head.eq_ignore_ascii_case(prefix.as_bytes()))
    };
    match line.command {
        Command::Sacct => line.has("clusters") || line.has("allclusters"),
        Command::Sreport => {
            let as_word =
                |word: &[u8]| starts(word, "clu") && word.contains(&b'=') || starts(word, "all_c");
            ["cluster", "all_clusters", "local"].iter().any(|name| line.has(name))
                || line.plain_words().any(|word| as_word(word))
        }
        _ => line.has("clusters"),
    }
}

/// For the commands that have no `--clusters`.
fn unroutable(call: &Call<'_>, profile: &Profile) -> Result<(), Failure> {
    let command = call.name.command;
    // A plain sacctmgr talks to the one database, and the others are right wherever the cluster may be the local one.
    if call.is_plain()
        && (command == Command::Sacctmgr
            || call.machine.local_cluster().is_none_or(|local| profile.is_of_cluster(&local)))
    {
        return Ok(());
    }
    let cluster = shown(profile.cluster.as_deref().unwrap_or_default());
    let message = format!(
        "{} has no --clusters option, so it cannot reach {cluster} from here",
        command.name()
    );
    let help = format!(
        "run it on {cluster} itself, or ask your admin to give profile {} a slurm-conf",
        shown(&profile.name)
    );
    Err(Failure::new(Status::SiteFile, message).with_help(help))
}

/// Never for scancel, where a partition alone selects every job in it.
fn partition_filter(site: &Site<'_>, profile: &Profile, request: &Request) -> Option<Setting> {
    // With a filter, `squeue -j N` would miss a job in another partition, and `sinfo -a` is an error.
    let choices = ["partition", "partitions", "jobs", "steps", "clusters", "all"];
    let user_chose = request
        .components
        .iter()
        .any(|component| choices.iter().any(|name| component.get(name).is_some()));
    if !matches!(request.command, Command::Squeue | Command::Sinfo) || user_chose {
        return None;
    }
    let partition = site.shared_policy(profile).ok()?.default_partition()?.into();
    Some(Setting::added("partition", Some(partition), "the profile's partition"))
}
