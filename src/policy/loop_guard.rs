//! Stops a loop through someone's script named `sbatch` that calls slurmwrap again.
//!
//! The variable is set only when the real command is a script. It reaches the job, so it also names the
//! job and step in which it was set, and counts nowhere else.

use bstr::ByteSlice;

use super::call::Call;
use super::plan::Plan;
use crate::failure::{Failure, Status};
use crate::slurm::variables;
use crate::text::escaped;

/// A job that unsets every `SLURM_` variable, and so looks like the frontend, unsets this one too.
const CALLING: &str = "SLURM_WRAPPER_CALLING";

impl Plan {
    pub fn guard_against_loop(&mut self, call: &Call<'_>, script: &[u8]) -> Result<(), Failure> {
        let place = [variables::CLUSTER_NAME, variables::JOB_ID, "SLURM_STEP_ID"]
            .map(|name| call.env.get(name).cloned().unwrap_or_default());
        let here = [b"@", bstr::join(".", place).as_slice()].concat();
        let running = call
            .env
            .get(CALLING)
            .and_then(|value| value.strip_suffix(here.as_slice()))
            .unwrap_or_default();
        let command = call.name.command.name().as_bytes();
        let mut commands: Vec<&[u8]> =
            running.split_str(",").filter(|name| !name.is_empty()).collect();
        if commands.contains(&command) {
            let message = format!(
                "{} is a script that calls slurmwrap again, which would never end",
                escaped(script)
            );
            return Err(Failure::new(Status::CannotRun, message).with_help(
                "set bin-dir under [slurm] in the site file, or replace the script with a link",
            ));
        }
        commands.push(command);
        self.set_variable(call.env, CALLING, [bstr::join(",", commands), here].concat());
        Ok(())
    }
}
