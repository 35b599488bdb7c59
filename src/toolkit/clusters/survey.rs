//! The questions that `init` and `check --live` put to Slurm.

use std::thread;

use super::cluster::{self, Cluster};
use crate::failure::{Failure, Status};
use crate::slurm::command::Command;
use crate::system::slurm_client::{Client, Route};
use crate::text::{escaped, shown};

/// Enough that a few silent clusters cost one wait.
const MOST_AT_ONCE: usize = 16;

/// The clusters that the accounting database knows.
pub fn database(client: Client<'_>) -> Result<Vec<String>, Failure> {
    let args = ["--noheader", "--parsable2", "show", "clusters", "format=cluster"];
    let answer = client.ask(Command::Sacctmgr, &Route::Local, &args)?;
    Ok(answer.lines().filter(|name| !name.is_empty()).map(String::from).collect())
}

/// One answer for each route, in order.
pub fn clusters(client: Client<'_>, routes: &[Route]) -> Vec<Result<Cluster, Failure>> {
    let together = |routes: &[Route]| -> Vec<_> {
        thread::scope(|scope| {
            let start =
                |route| thread::Builder::new().spawn_scoped(scope, move || cluster(client, route));
            let threads: Vec<_> = routes.iter().map(start).collect();
            // A login node may limit a user's threads.
            let answers = threads.into_iter().map(|thread| thread.ok()?.join().ok());
            answers
                .zip(routes)
                .map(|(answer, route)| answer.unwrap_or_else(|| cluster(client, route)))
                .collect()
        })
    };
    routes.chunks(MOST_AT_ONCE).flat_map(together).collect()
}

pub fn cluster(client: Client<'_>, route: &Route) -> Result<Cluster, Failure> {
    let failure = |what: &str| {
        let subject = match route {
            Route::Local => "the local cluster".into(),
            Route::Named(name) => format!("cluster {}", shown(name)),
            Route::Conf(file) => format!("the cluster of {}", escaped(file)),
        };
        Failure::new(Status::Failed, format!("{subject} {what}"))
    };
    if matches!(route, Route::Named(name) if !cluster::can_be_named(name)) {
        return Err(failure("has a name that --clusters cannot take"));
    }
    // Hidden partitions and future nodes count too, but not the other members of a federation.
    let show = |what| {
        client
            .ask(Command::Scontrol, route, &["--all", "--future", "--local", "show", what])
            .map_err(|reason| failure(&format!("does not answer: {reason}")))
    };
    Cluster::read(&show("config")?, &show("partition")?, &show("node")?)
        .ok_or_else(|| failure("gives no ClusterName in `scontrol show config`"))
}
