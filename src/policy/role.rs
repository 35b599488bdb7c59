//! What a call is for, which decides what it gets.

use super::Call;
use crate::slurm::Opt;
use crate::slurm::command::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `--help` and the like.
    Printing,
    /// Any command but the three that submit.
    Query,
    /// srun within the enclosing job. A default would shrink or break it.
    Step,
    /// srun with `--jobid`.
    Attach,
    NewJob,
}

impl Role {
    pub fn of(call: &Call<'_>) -> Self {
        let line = &call.line;
        match line.command {
            _ if line.only_prints => Self::Printing,
            Command::Srun if line.has(Opt::TestOnly) => Self::NewJob,
            Command::Srun if line.has(Opt::Jobid) => Self::Attach,
            Command::Srun if call.env.is_inside_job() => Self::Step,
            command if command.submits() => Self::NewJob,
            _ => Self::Query,
        }
    }
}
