//! `check --live`: holds a sound site file against the Slurm that is running.

mod mentions;
mod unknown_names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{differences, plugin_options};
use crate::failure::{Diagnostic, Failure, Status};
use crate::findings::Severity;
use crate::machine::Machine;
use crate::site::{Profile, Site};
use crate::slurm::command::Command;
use crate::system::slurm_client::{Client, Route};
use crate::system::{console, files, real_command};
use crate::text::{escaped, listed, shown};
use crate::toolkit::clusters::survey::{self, Asker};
use crate::toolkit::context::Context;

#[derive(Default)]
struct Comparison {
    /// Those that answered.
    clusters: BTreeSet<String>,
    differences: Vec<Diagnostic>,
    /// They leave the exit status alone.
    warnings: Vec<Diagnostic>,
}

/// Prints every difference, and returns whether there was one.
pub fn report(site: &Site<'_>, context: &Context<'_>) -> Result<bool, Failure> {
    let client = Client { bin_dir: site.bin_dir.as_deref(), env: &context.process.env };
    let mut needed = Command::SUBMITTING.into_iter().chain([Command::Scontrol]);
    let missing =
        needed.find_map(|command| real_command::find(command, client.bin_dir, client.env).err());
    let Comparison { clusters, differences, warnings } = match missing {
        Some(failure) if client.bin_dir.is_none() => return Err(failure),
        Some(failure) => Comparison { differences: failure.diagnostics, ..Comparison::default() },
        None => {
            let is_root = context.process.user().is_ok_and(|user| user == "root");
            compare(site, client, if is_root { Asker::Root } else { Asker::Other })?
        }
    };
    for (severity, diagnostics) in [(Severity::Warning, &warnings), (Severity::Error, &differences)]
    {
        for diagnostic in diagnostics {
            console::err(&context.printer.diagnostic(severity, diagnostic));
        }
    }
    let clusters = if clusters.is_empty() { "no cluster".into() } else { listed(clusters) };
    let count = differences.len();
    let plural = if count == 1 { "" } else { "s" };
    console::out(&format!("compared with {clusters}: {count} difference{plural}\n"))?;
    Ok(count > 0)
}

fn compare(site: &Site<'_>, client: Client<'_>, asker: Asker) -> Result<Comparison, Failure> {
    let mut profiles = Vec::new();
    for profile in site.profiles()? {
        let policy = site.policy(&profile)?;
        let mentions = mentions::of(&policy);
        if profile.cluster.is_some() || !policy.partitions.is_empty() || !mentions.is_empty() {
            profiles.push((route(&profile), profile, policy, mentions));
        }
    }
    let routes = profiles.iter().filter_map(|(route, ..)| route.clone().ok());
    let routes = Vec::from_iter(BTreeSet::from_iter(routes));
    let answers: BTreeMap<_, _> = routes.iter().zip(survey::clusters(client, &routes)).collect();

    let mut comparison = Comparison::default();
    // Each difference has the mention that it is about, if it is about one.
    let (mut diagnostics, mut found_somewhere) = (Vec::new(), BTreeSet::new());
    for (route, profile, policy, mentions) in &profiles {
        let labelled = |diagnostic: Diagnostic| Diagnostic {
            message: format!("profile {}: {}", shown(&profile.name), diagnostic.message),
            ..diagnostic
        };
        let plain = |diagnostic| (None, labelled(diagnostic));
        comparison.warnings.extend(script_in_route(profile, client).map(labelled));
        let (route, cluster) = match route.as_ref().map(|route| answers.get_key_value(route)) {
            Ok(Some((route, Ok(cluster)))) => (*route, cluster),
            Err(failure) | Ok(Some((_, Err(failure)))) => {
                diagnostics.extend(failure.diagnostics.iter().cloned().map(plain));
                continue;
            }
            Ok(None) => continue,
        };
        if comparison.clusters.insert(cluster.name.clone()) && !cluster.hidden.is_empty() {
            let (hidden, name) = (cluster.hidden.join(" and "), shown(&cluster.name));
            let message = format!(
                "Slurm hides the {hidden} of cluster {name} from you, so they are not compared"
            );
            comparison.warnings.push(Diagnostic { message, excerpt: None, help: None });
        }
        let there = match differences::place(profile, cluster) {
            Ok(there) => there,
            Err(diagnostic) => {
                diagnostics.push(plain(*diagnostic));
                continue;
            }
        };
        diagnostics.extend(differences::in_route(profile, cluster, &there).map(plain));
        for verdict in unknown_names::on(cluster, &there, mentions, (client, route, asker)) {
            match verdict {
                (mention, Some(diagnostic)) => {
                    diagnostics.push((Some(mention), labelled(diagnostic)))
                }
                (mention, None) => drop(found_somewhere.insert(mention)),
            }
        }
        diagnostics
            .extend(differences::in_partitions(policy, cluster, &there).into_iter().map(plain));
    }
    // A rule that the profiles of several clusters share may test for what only one of them has.
    let is_shared =
        |mention: &mentions::Mention| mention.rule.is_some() && found_somewhere.contains(mention);
    diagnostics.retain(|(mention, _)| !mention.as_ref().is_some_and(is_shared));
    comparison.differences.extend(diagnostics.into_iter().map(|(_, diagnostic)| diagnostic));

    let answered = answers.iter().filter(|(_, answer)| answer.is_ok());
    let confs = answered.map(|(route, _)| survey::conf_of(route));
    let unasked = profiles.is_empty() || profiles.len() < site.profile_names().count();
    let confs = BTreeSet::from_iter(confs.chain(unasked.then_some(&Route::Local)));
    comparison.differences.extend(in_commands(site, client, &confs));
    Ok(comparison)
}

/// The release, and the options. Plugins belong to the slurm.conf that a command reads, so each is tried.
fn in_commands(site: &Site<'_>, client: Client<'_>, confs: &BTreeSet<&Route>) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if let Some(written) = site.slurm.release
        && let Some(actual) = confs.iter().find_map(|route| survey::release(client, route))
        && written != actual
    {
        diagnostics.push(Diagnostic {
            message: format!("the file has release {written}, but sbatch is of {actual}"),
            excerpt: None,
            help: Some(format!("under [slurm], write release = \"{actual}\"")),
        });
    }
    let mut helps = Vec::new();
    for route in confs {
        for command in Command::SUBMITTING {
            match client.ask(command, route, &["--help"]) {
                Ok(help) => helps.push((command, help)),
                Err(reason) => {
                    let message = format!("`{} --help` fails: {reason}", command.name());
                    diagnostics.push(Diagnostic { message, excerpt: None, help: None });
                }
            }
        }
    }
    diagnostics.extend(plugin_options::unknown(&helps, &site.slurm.plugins));
    diagnostics
}

/// A script that forwards by ssh drops SLURM_CONF. What this one does cannot be known.
fn script_in_route(profile: &Profile, client: Client<'_>) -> Option<Diagnostic> {
    if !differences::goes_by_conf_alone(profile) {
        return None;
    }
    let commands = Command::SUBMITTING.into_iter().chain([Command::Scancel, Command::Scontrol]);
    let script = commands
        .filter_map(|command| real_command::find(command, client.bin_dir, client.env).ok())
        .find(|real| real.is_script)?;
    Some(Diagnostic {
        message: format!("{} is a script, which may not pass SLURM_CONF on", escaped(script.path)),
        excerpt: None,
        help: Some("if it forwards to another host, add route = \"both\"".into()),
    })
}

/// The way that the wrapper goes. Given a slurm.conf that is not there, Slurm would wait a minute for it.
fn route(profile: &Profile) -> Result<Route, Failure> {
    let Some(file) = &profile.slurm_conf else {
        return Ok(profile.cluster.clone().map_or(Route::Local, Route::Named));
    };
    files::head(Path::new(file), 1).map(|_| Route::Conf(file.clone())).map_err(|error| {
        let message =
            format!("cannot read its slurm-conf {}: {}", escaped(file), files::reason(&error));
        Failure::new(Status::Failed, message)
            .with_help("correct the path, or remove slurm-conf to go by --clusters")
    })
}
