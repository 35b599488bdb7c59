//! `check --live`: holds a sound site file against the Slurm that is running.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{differences, plugin_options};
use crate::failure::{Failure, Problem, Status};
use crate::findings::Severity;
use crate::site::{Profile, Site};
use crate::slurm::command::Command;
use crate::system::slurm_client::{Client, Route};
use crate::system::{console, files, real_command};
use crate::text::{escaped, listed, shown};
use crate::toolkit::Context;
use crate::toolkit::clusters::survey;

/// Prints every difference, and returns whether there was one.
pub fn report(site: &Site<'_>, context: &Context<'_>) -> Result<bool, Failure> {
    let client = Client { bin_dir: site.bin_dir.as_deref(), env: &context.process.env };
    let mut needed = Command::SUBMITTING.into_iter().chain([Command::Scontrol]);
    let missing =
        needed.find_map(|command| real_command::find(command, client.bin_dir, client.env).err());
    let (compared, problems) = match missing {
        Some(failure) if client.bin_dir.is_none() => return Err(failure),
        Some(failure) => (BTreeSet::new(), failure.problems),
        None => compare(site, client)?,
    };
    for problem in &problems {
        console::err(&context.printer.problem(Severity::Error, problem));
    }
    let clusters = if compared.is_empty() { "no cluster".into() } else { listed(compared) };
    let plural = if problems.len() == 1 { "" } else { "s" };
    console::out(&format!("compared with {clusters}: {} difference{plural}\n", problems.len()))?;
    Ok(!problems.is_empty())
}

/// The clusters that answered, and the differences.
fn compare(
    site: &Site<'_>,
    client: Client<'_>,
) -> Result<(BTreeSet<String>, Vec<Problem>), Failure> {
    let mut profiles = Vec::new();
    for profile in site.profiles()? {
        let policy = site.policy(&profile)?;
        if profile.cluster.is_some() || differences::names_partitions(&policy) {
            profiles.push((route(&profile), profile, policy));
        }
    }
    let routes = profiles.iter().filter_map(|(route, ..)| route.clone().ok());
    let routes = Vec::from_iter(BTreeSet::from_iter(routes));
    let answers: BTreeMap<_, _> = routes.iter().zip(survey::clusters(client, &routes)).collect();

    let (mut compared, mut problems) = (BTreeSet::new(), Vec::new());
    for (route, profile, policy) in &profiles {
        let own = match route.as_ref().map(|route| answers.get(route)) {
            Err(failure) | Ok(Some(Err(failure))) => failure.problems.clone(),
            Ok(Some(Ok(cluster))) => {
                compared.insert(cluster.name.clone());
                differences::between(profile, policy, cluster)
            }
            Ok(None) => Vec::new(),
        };
        problems.extend(own.into_iter().map(|problem| Problem {
            message: format!("profile {}: {}", shown(&profile.name), problem.message),
            ..problem
        }));
    }

    // Plugins belong to the slurm.conf that the command reads, even under --clusters.
    let confs = answers.iter().filter(|(_, answer)| answer.is_ok()).map(|(route, _)| match route {
        Route::Named(_) => &Route::Local,
        _ => *route,
    });
    let unasked = profiles.is_empty() || profiles.len() < site.profile_names().count();
    let mut helps = Vec::new();
    for route in BTreeSet::from_iter(confs.chain(unasked.then_some(&Route::Local))) {
        for command in Command::SUBMITTING {
            match client.ask(command, route, &["--help"]) {
                Ok(help) => helps.push((command, help)),
                Err(reason) => {
                    let message = format!("`{} --help` fails: {reason}", command.name());
                    problems.push(Problem { message, excerpt: None, help: None });
                }
            }
        }
    }
    problems.extend(plugin_options::unknown(&helps, &site.slurm.plugins));
    Ok((compared, problems))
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
