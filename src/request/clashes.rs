//! Defaults that would change or spoil a request, though they are of no family that it has.

use bstr::ByteSlice;

use super::amounts::Amounts;
use super::component::{Component, Setting};
use super::{CommandLine, Request, script};
use crate::environment::Environment;
use crate::machine::Machine;
use crate::slurm::command::Command;
use crate::slurm::release::{Release, Releases};
use crate::slurm::values::{self, time};

/// A default, and the options that it bears on. Spaces separate alternatives, `a+b` means both options,
/// `a=word` means the option with that word in its value, and `GPU` any option that asks for one.
type Relation = (&'static str, &'static str);

/// Slurm would fit the user's option to the default, or might find no node that suits both.
/// A site may well mean to set the two together, so these do not hold between defaults.
const GIVES_WAY_TO_THE_USER: &[Relation] = &[
    ("constraint", "nodelist nodefile"),
    ("cpus-per-task tres-per-task=cpu", "mincpus"),
    ("deadline", "begin time time-min"),
    ("begin", "deadline"),
    ("exclude", "nodelist nodefile"),
    ("get-user-env", "export=nil"),
    ("hint", "sockets-per-node cores-per-socket"),
    ("hold", "priority"),
    // Tasks and tasks per node settle the number of nodes between them.
    ("nodefile nodelist", "nodes exclude ntasks+ntasks-per-node"),
    ("nodes", "nodelist nodefile ntasks+ntasks-per-node"),
    ("ntasks", "nodelist nodefile ntasks-per-node ntasks-per-gpu ntasks-per-tres"),
    ("ntasks-per-node", "ntasks+nodes ntasks+nodelist ntasks+nodefile"),
    // Whether the tasks then fit depends on how many sockets a node has.
    ("ntasks-per-socket", "ntasks ntasks-per-node ntasks-per-gpu ntasks-per-tres"),
    ("ntasks ntasks-per-node ntasks-per-gpu ntasks-per-tres", "ntasks-per-socket"),
    ("nodes nodelist nodefile", "ntasks+ntasks-per-socket"),
    // srun still holds an `--exclusive` against these after `--oversubscribe` has undone it.
    ("overlap whole", "oversubscribe"),
];

/// These releases refuse the two together, or let one undo the other, whoever set them.
const EXCLUDE_EACH_OTHER: &[(Relation, Releases)] = &[
    (("relative", "exclude nodelist nodefile"), Releases::ALL),
    // In srun `--exclusive` implies `--exact`.
    (("whole", "exclusive"), Releases::ALL),
    (("pty", "input output error"), Releases::ALL),
    (("immediate", "begin dependency hold"), Releases::ALL),
    // All of them are written into the job's one binding.
    (
        ("tres-bind", "gpu-bind gpus-per-task tres-per-task=gres ntasks-per-gpu ntasks-per-tres"),
        Releases::ALL,
    ),
    // These layouts suit only some numbers of nodes and tasks.
    (("distribution=arbitrary distribution=plane", "nodes ntasks ntasks-per-node"), Releases::ALL),
    (("distribution=plane", "nodelist nodefile"), Releases::ALL),
    // The file may name more hosts than there are tasks or GPUs.
    (("nodefile nodelist=/", "gpus nodes ntasks"), Releases::ALL),
    // The controller of 24.11 crashes on such a job.
    (
        ("spread-job", "gpus gpus-per-task tres-per-task=gres ntasks-per-gpu ntasks-per-tres"),
        Releases::ALL,
    ),
    // These take whole nodes.
    (("gres=shard gres=mps", "core-spec thread-spec reboot exclusive"), Releases::ALL),
    // The controller finds no layout of tasks and CPUs for some values of these, though the nodes have room.
    (("cpus-per-gpu core-spec thread-spec", "ntasks-per-socket"), Releases::ALL),
    (("mincpus", "cpus-per-gpu gpus-per-socket gpus+ntasks"), Releases::ALL),
    (("core-spec thread-spec", "GPU+gres-flags=enforce GPU+overcommit"), Releases::ALL),
    (("overcommit", "extra-node-info sockets-per-node cores-per-socket"), Releases::ALL),
    (("gpus-per-socket", "ntasks+ntasks-per-node"), Releases::ALL),
    (("core-spec thread-spec", "extra-node-info threads-per-core"), Releases::ALL),
    (
        (
            "overcommit",
            "ntasks-per-node ntasks-per-gpu ntasks-per-tres gpus-per-task tres-per-task=gres",
        ),
        Releases::ALL,
    ),
    (("spread-job", "ntasks-per-node"), Releases::ALL),
    // Slurm gives a node no more CPUs than its tasks need.
    (("mincpus", "ntasks-per-socket"), Releases::ALL),
    (("mincpus", "ntasks-per-node"), Releases::since(Release::V23_02)),
    (("hint", "sockets-per-node cores-per-socket"), Releases::since(Release::V25_05)),
];

/// Slurm refuses the default without one of these. What `--gpus-per-task` and its kin need is in `spread.rs`.
const NEEDS: &[Relation] =
    &[("gpus-per-socket", "sockets-per-node"), ("distribution=arbitrary", "nodelist nodefile")];

/// They make sense only for a job with whole GPUs. Slurm refuses them beside a shard.
const PER_GPU: [&str; 3] = ["cpus-per-gpu", "mem-per-gpu", "gpu-freq"];

fn is(setting: &Setting, term: &str) -> bool {
    match term.split_once('=') {
        Some((name, word)) => {
            setting.name == name && setting.text().to_ascii_lowercase().contains_str(word)
        }
        None if term == "GPU" => setting.asks_for_gpus(),
        None => setting.name == term,
    }
}

fn is_one_of(setting: &Setting, terms: &str) -> bool {
    terms.split([' ', '+']).any(|term| is(setting, term))
}

/// What the rows for this default have on their right.
fn related<'r>(relations: &'r [Relation], default: &Setting) -> impl Iterator<Item = &'r str> {
    relations.iter().filter(|(left, _)| is_one_of(default, left)).map(|(_, right)| *right)
}

impl Component {
    fn has_one_of(&self, alternatives: &str) -> bool {
        let has = |term| self.settings().any(|setting| !setting.is_empty() && is(setting, term));
        alternatives.split(' ').any(|terms| terms.split('+').all(has))
    }

    /// `self` holds the user's options alone.
    pub fn is_overridden_by(&self, default: &Setting) -> bool {
        related(GIVES_WAY_TO_THE_USER, default).any(|options| self.has_one_of(options))
            || self.misses_its_deadline_with(default)
            || self.is_spread_differently_with(default)
    }

    /// `self` holds the user's options and the defaults taken so far.
    pub fn is_refused_with(&self, default: &Setting, releases: Releases) -> bool {
        let may_run = |some: Releases| some.first <= releases.last && releases.first <= some.last;
        let is_excluded = |&((left, right), some): &(Relation, Releases)| {
            let has_both = |options: &Self| options.has_one_of(left) && options.has_one_of(right);
            may_run(some)
                && (is_one_of(default, left) || is_one_of(default, right))
                && has_both(&self.with(default.clone()))
                // Slurm may take the user's own pair, which is then no reason to leave a GPU out.
                && !has_both(self)
        };
        let lacks_something = match default.name.as_ref() {
            // The batch host's features must be among the job's.
            "batch" => self
                .value("constraint")
                .is_none_or(|features| !features.contains_str(default.text())),
            "gpu-bind" => !self.settings().any(Setting::asks_for_gpus),
            name => PER_GPU.contains(&name) && !self.has_whole_gpus(),
        };
        lacks_something
            || self.leaves_a_core_or_socket_part_full(default)
            || EXCLUDE_EACH_OTHER.iter().any(is_excluded)
            || related(NEEDS, default).any(|options| !self.has_one_of(options))
            || may_run(Releases::since(Release::V23_02))
                && self.has_more_tasks_than_threads_on_a_core(default)
    }

    fn has_whole_gpus(&self) -> bool {
        self.settings().any(|setting| !setting.gpus().counts.is_empty())
            || Amounts::of(self).gpus.least().is_some()
    }

    /// The controller then finds no place for a job with GPUs.
    fn leaves_a_core_or_socket_part_full(&self, default: &Setting) -> bool {
        if !is_one_of(default, "GPU ntasks ntasks-per-node ntasks-per-core ntasks-per-socket") {
            return false;
        }
        let options = self.with(default.clone());
        let count = |name| options.value(name).and_then(values::count);
        let has_fewer =
            |tasks, each| count(tasks).zip(count(each)).is_some_and(|(tasks, each)| tasks < each);
        options.has_one_of("GPU")
            && ["ntasks", "ntasks-per-node"].into_iter().any(|tasks| {
                has_fewer(tasks, "ntasks-per-core") || has_fewer(tasks, "ntasks-per-socket")
            })
    }

    fn has_more_tasks_than_threads_on_a_core(&self, default: &Setting) -> bool {
        if !is_one_of(default, "ntasks-per-core threads-per-core extra-node-info") {
            return false;
        }
        let options = self.with(default.clone());
        let in_layout = || options.value("extra-node-info")?.split_str(":").nth(2);
        let threads = options.value("threads-per-core").or_else(in_layout);
        let [tasks, threads] =
            [options.value("ntasks-per-core"), threads].map(|text| text.and_then(values::count));
        tasks.zip(threads).is_some_and(|(tasks, threads)| tasks > threads)
    }

    /// Without a clock, only a deadline such as `now+2hours` is known to leave enough time.
    fn misses_its_deadline_with(&self, default: &Setting) -> bool {
        let Some(deadline) = self.value("deadline").filter(|_| is_one_of(default, "time time-min"))
        else {
            return false;
        };
        let left = minutes_from_now(deadline).filter(|_| self.given("begin").is_none());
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
        match (default.name.as_ref(), self.command) {
            ("chdir", Command::Sbatch) => line.plain_words().next().is_some_and(|name| {
                let found = |chdir| script::locate(name, chdir, env, machine);
                found(Some(default.text())) != found(None)
            }),
            // salloc goes there before it reads the next component's paths.
            ("chdir", Command::Salloc) => is_heterogeneous,
            // sbatch empties its environment before it reads the next component's variables.
            ("export-file", _) => is_heterogeneous,
            // sbatch loses its place in the script once it has put the file's lines there.
            ("bbf", Command::Sbatch) => is_heterogeneous,
            // salloc fails if it cannot run a login shell in the user's name.
            ("get-user-env", Command::Salloc) => true,
            // The controller has no heterogeneous arrays.
            ("array", _) => is_heterogeneous,
            ("ignore-pbs", _) => {
                self.script.as_ref().is_some_and(|script| !script.foreign.options.is_empty())
            }
            ("x11", _) => env.non_empty("DISPLAY").is_none(),
            // salloc would not run the user's command.
            ("no-shell", _) => line.plain_words().next().is_some(),
            // These are for steps. A job takes `--resv-ports` only where slurmstepd manages its steps.
            ("async" | "parsable", Command::Srun)
            | ("resv-ports", Command::Sbatch | Command::Salloc) => true,
            // Each has Slurm do something other than run the script or the program in a new job.
            ("external" | "multi-prog" | "no-allocate" | "het-group" | "debugger-test", _) => true,
            _ => false,
        }
    }
}
