//! Asks the running clusters, through Slurm's own commands.

use std::process;
use std::time::Duration;

use bstr::ByteSlice;

use super::paths::path;
use super::runner::{self, Ending, Limits};
use super::{files, real_command};
use crate::environment::{self, Environment, NO_PROFILE};
use crate::failure::{Failure, Status};
use crate::slurm::command::Command;
use crate::slurm::variables;
use crate::text::escaped;

/// Slurm gives up on a controller after about ten seconds, but can wait for its database for many minutes.
const PATIENCE: Duration = Duration::from_secs(30);
/// `scontrol show nodes` prints about a kilobyte for each node.
const MOST_MEBIBYTES: usize = 100;

/// How a question reaches its cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Local,
    /// By `--clusters`, which needs the accounting database.
    Named(String),
    /// By the path of its slurm.conf.
    Conf(String),
}

#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub bin_dir: Option<&'a str>,
    pub env: &'a Environment,
}

impl Client<'_> {
    /// The command's stdout. If it fails, the failure is what it said.
    pub fn ask(self, command: Command, route: &Route, args: &[&str]) -> Result<String, Failure> {
        let real = real_command::find(command, self.bin_dir, self.env)?;
        let mut child = process::Command::new(path(&real.path));
        for name in self.env.names().filter(|name| distorts_answers(name)) {
            child.env_remove(path(name));
        }
        // The command may be a site's script that calls one of our links.
        child.env(environment::PROFILE, NO_PROFILE);
        match route {
            Route::Local => &mut child,
            Route::Named(cluster) => child.arg(format!("--clusters={cluster}")),
            Route::Conf(file) => child.env(variables::CONF, file),
        };
        let failure = |reason: String| Failure::new(Status::Failed, reason);
        let name = command.name();
        child.args(args);
        match runner::run(child, Limits { time: PATIENCE, bytes: MOST_MEBIBYTES << 20 }) {
            Ending::Exited { status, stdout, .. } if status.success() => {
                Ok(stdout.to_str_lossy().into())
            }
            Ending::Exited { stderr, .. } => Err(failure(
                stderr.trim_ascii().lines().next().map_or(format!("{name} failed"), escaped),
            )),
            Ending::Overdue => {
                Err(failure(format!("{name} was stopped after {} seconds", PATIENCE.as_secs())))
            }
            Ending::TooMuchOutput => {
                Err(failure(format!("{name} was stopped after printing {MOST_MEBIBYTES} MiB")))
            }
            Ending::CannotRun(error) => {
                Err(failure(format!("cannot run {name}: {}", files::reason(&error))))
            }
        }
    }

    /// The full path of the slurm.conf that `Route::Local` reads.
    pub fn local_conf(self) -> Option<String> {
        std::path::absolute(super::slurm_files::local_conf(self.env)?)
            .ok()?
            .into_os_string()
            .into_string()
            .ok()
    }
}

/// Nearly every option has a variable, so only those that find the cluster and authenticate stay.
fn distorts_answers(name: &[u8]) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with_str(prefix));
    starts(&["SLURM", "SCONTROL_", "SACCTMGR_", "SBATCH_", "SALLOC_", "SRUN_", "COLUMNS"])
        && !starts(&[variables::CONF, "SLURM_JWT", "SLURM_SACK_"])
}
