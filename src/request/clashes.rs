//! Defaults that would change or spoil what the user wrote, though the two are of no one family.

use super::amounts::Amounts;
use super::component::{Component, Setting};
use super::{CommandLine, Request, script};
use crate::environment::Environment;
use crate::machine::Machine;
use crate::slurm::command::Command;
use crate::slurm::values::{self, UNLIMITED, nodes};

/// Slurm would fit one of the user's options to the first, or refuse the two together.
const GIVES_WAY: [(&str, &[&str]); 10] = [
    ("cpus-per-task", &["mincpus"]),
    ("exclude", &["nodelist", "nodefile", "relative"]),
    // In srun it implies `--exact`.
    ("exclusive", &["whole"]),
    // srun still holds an `--exclusive` against these after `--oversubscribe` has undone it.
    ("overlap", &["oversubscribe"]),
    ("whole", &["exclusive", "oversubscribe"]),
    ("hint", &["sockets-per-node", "cores-per-socket"]),
    ("nodefile", &["nodes", "exclude", "relative"]),
    ("nodelist", &["nodes", "exclude", "relative"]),
    ("nodes", &["nodelist", "nodefile"]),
    ("ntasks", &["nodelist", "nodefile", "ntasks-per-node", "ntasks-per-gpu", "ntasks-per-tres"]),
];

impl Component {
    /// `self` holds the user's options alone.
    pub fn clashes_with(&self, default: &Setting) -> bool {
        let has = |name: &&str| self.given(name).is_some();
        let nodes = || self.value("nodes").and_then(nodes::range);
        let tasks = self.value("ntasks").and_then(values::count);
        let clashes_in_number = match default.name.as_ref() {
            // Together these two settle the number of nodes.
            "nodes" | "nodelist" | "nodefile" if ["ntasks", "ntasks-per-node"].iter().all(has) => {
                true
            }
            "nodes" => nodes::range(default.text()).is_some_and(|range| {
                let gpus = self.given("gpus").and_then(|gpus| gpus.gpus().total());
                let needed = Amounts::of(self).nodes.least().unwrap_or(1);
                range.most.is_some_and(|most| most < needed)
                    || tasks.into_iter().chain(gpus).any(|count| (1..range.least).contains(&count))
            }),
            // Slurm lowers the number of nodes to that of the tasks.
            "ntasks" => nodes()
                .zip(values::count(default.text()))
                .is_some_and(|(nodes, tasks)| tasks < nodes.most.unwrap_or(UNLIMITED)),
            "ntasks-per-node" if has(&"ntasks") => {
                ["nodes", "nodelist", "nodefile"].iter().any(has)
            }
            // Likewise, and the tasks are those of the fewest nodes.
            "ntasks-per-node" => {
                nodes().zip(values::count(default.text())).is_some_and(|(nodes, each)| {
                    nodes.least.saturating_mul(each) < nodes.most.unwrap_or(UNLIMITED)
                })
            }
            "gpus" => default.gpus().total().is_some_and(|gpus| {
                Amounts::of(self).nodes.least().is_some_and(|nodes| (1..nodes).contains(&gpus))
            }),
            _ => false,
        };
        clashes_in_number
            || GIVES_WAY.iter().any(|(name, to)| default.name == *name && to.iter().any(has))
    }
}

impl Request {
    /// Whether the default would have Slurm read another script, or less of this request.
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
            ("ignore-pbs", _) => {
                self.script.as_ref().is_some_and(|script| !script.foreign.options.is_empty())
            }
            _ => false,
        }
    }
}
