//! Defaults that would change or spoil a request, though they are of no family that it has.

use bstr::ByteSlice;

use super::amounts::Amounts;
use super::command_line::CommandLine;
use super::component::{Component, Setting};
use super::job_request::Request;
use super::relations::Term::Is;
use super::relations::{
    EXCLUDE_EACH_OTHER, EXCLUDE_EACH_OTHER_BEFORE_24_11, GIVES_WAY_TO_THE_USER, NEEDS, Relation,
    related,
};
use super::script_path;
use crate::environment::Environment;
use crate::machine::Machine;
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::release::{Release, Releases};
use crate::slurm::values::{self, time};

/// They make sense only for a job with whole GPUs. Slurm refuses them beside a shard.
const PER_GPU: [Opt; 3] = [Opt::CpusPerGpu, Opt::MemPerGpu, Opt::GpuFreq];

impl Component {
    /// `self` holds the user's options alone.
    pub fn is_overridden_by(&self, default: &Setting) -> bool {
        related(GIVES_WAY_TO_THE_USER, default).any(|options| self.has_one_of(options))
            || self.misses_its_deadline_with(default)
            || self.is_spread_differently_with(default)
    }

    /// `self` holds the user's options and the defaults taken so far.
    pub fn is_refused_with(&self, default: &Setting, releases: Releases) -> bool {
        let is_excluded = |&(left, right): &Relation| {
            (default.meets_one_of(left) || default.meets_one_of(right)) && {
                let options = self.with(default.clone());
                options.has_one_of(left) && options.has_one_of(right)
            }
        };
        let lacks_something = match default.name {
            // The batch host's features must be among the job's.
            Opt::Batch => self
                .value(Opt::Constraint)
                .is_none_or(|features| !features.contains_str(default.text())),
            Opt::GpuBind => !self.settings().any(Setting::asks_for_gpus),
            name => PER_GPU.contains(&name) && !self.has_whole_gpus(),
        };
        lacks_something
            || self.mixes_layouts_with(default)
            || self.leaves_a_core_or_socket_part_full(default)
            || EXCLUDE_EACH_OTHER.iter().any(is_excluded)
            || releases.first < Release::V24_11 && is_excluded(&EXCLUDE_EACH_OTHER_BEFORE_24_11)
            || related(NEEDS, default).any(|options| !self.has_one_of(options))
    }

    fn has_whole_gpus(&self) -> bool {
        self.settings().any(|setting| !setting.gpus().counts.is_empty())
            || Amounts::of(self).gpus.least().is_some()
    }

    /// The controller then finds no place for a job with GPUs.
    fn leaves_a_core_or_socket_part_full(&self, default: &Setting) -> bool {
        let count = |name| self.value(name).and_then(values::count);
        let has_fewer =
            |tasks, each| count(tasks).zip(count(each)).is_some_and(|(tasks, each)| tasks < each);
        default.asks_for_gpus()
            && [Opt::Ntasks, Opt::NtasksPerNode].into_iter().any(|tasks| {
                has_fewer(tasks, Opt::NtasksPerCore) || has_fewer(tasks, Opt::NtasksPerSocket)
            })
    }

    /// Without a clock, only a deadline such as `now+2hours` is known to leave enough time.
    fn misses_its_deadline_with(&self, default: &Setting) -> bool {
        let Some(deadline) = self
            .value(Opt::Deadline)
            .filter(|_| default.meets_one_of(&[Is(Opt::Time), Is(Opt::TimeMin)]))
        else {
            return false;
        };
        let left = minutes_from_now(deadline).filter(|_| self.given(Opt::Begin).is_none());
        time::minutes(default.text()).zip(left).is_none_or(|(needed, left)| needed >= left)
    }
}

fn minutes_from_now(moment: &[u8]) -> Option<u64> {
    let moment = moment.to_ascii_lowercase();
    let (count, unit) = values::leading_number(moment.strip_prefix(b"now+")?)?;
    let seconds = match unit.strip_suffix(b"s").unwrap_or(unit) {
        b"" | b"second" => 1,
        b"minute" => 60,
        b"hour" => 3_600,
        b"day" => 86_400,
        b"week" => 604_800,
        _ => return None,
    };
    Some(count.saturating_mul(seconds) / 60)
}

impl Request {
    /// Whether the default would have this command fail, run something else, or read less of the request.
    pub fn is_misread_with(
        &self,
        default: &Setting,
        line: &CommandLine,
        env: &Environment,
        machine: &dyn Machine,
    ) -> bool {
        let is_heterogeneous = self.components.len() > 1;
        match (default.name, self.command) {
            (Opt::Chdir, Command::Sbatch) => line.plain_words().next().is_some_and(|name| {
                let found = |chdir| script_path::locate(name, chdir, env, machine);
                found(Some(default.text())) != found(None)
            }),
            // salloc goes there before it reads the next component's paths.
            (Opt::Chdir, Command::Salloc) => is_heterogeneous,
            // sbatch empties its environment before it reads the next component's variables.
            (Opt::ExportFile, _) => is_heterogeneous,
            // sbatch loses its place in the script once it has put the file's lines there.
            (Opt::Bbf, Command::Sbatch) => is_heterogeneous,
            // salloc fails if it cannot run a login shell in the user's name.
            (Opt::GetUserEnv, Command::Salloc) => true,
            // The controller has no heterogeneous arrays.
            (Opt::Array, _) => is_heterogeneous,
            (Opt::IgnorePbs, _) => {
                self.script.as_ref().is_some_and(|script| !script.foreign.options.is_empty())
            }
            (Opt::X11, _) => env.non_empty("DISPLAY").is_none(),
            // salloc would not run the user's command.
            (Opt::NoShell, _) => line.plain_words().next().is_some(),
            // These are for steps. A job takes `--resv-ports` only where slurmstepd manages its steps.
            (Opt::Async | Opt::Parsable, Command::Srun)
            | (Opt::ResvPorts, Command::Sbatch | Command::Salloc) => true,
            // srun would refuse a program that only the compute nodes have.
            (Opt::Bcast, _) => true,
            // Each has Slurm do something other than run the script or the program in a new job.
            (
                Opt::External
                | Opt::MultiProg
                | Opt::NoAllocate
                | Opt::HetGroup
                | Opt::DebuggerTest,
                _,
            ) => true,
            _ => false,
        }
    }
}
