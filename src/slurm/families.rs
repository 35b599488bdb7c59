//! Options that Slurm refuses together, or of which one silently undoes another.

use super::values::gres;

pub const GPU: &[&str] = &[
    "gres",
    "gpus",
    "gpus-per-node",
    "gpus-per-socket",
    "gpus-per-task",
    "ntasks-per-gpu",
    "ntasks-per-tres",
    GPU_PER_TASK,
];
pub const MEMORY: &[&str] = &["mem", "mem-per-cpu", "mem-per-gpu"];
pub const CPU: &[&str] = &["cpus-per-task", "cpus-per-gpu", CPU_PER_TASK];

// `--tres-per-task` joins a family by what it names.
const GPU_PER_TASK: &str = "tres-per-task=gpu";
const CPU_PER_TASK: &str = "tres-per-task=cpu";

const FAMILIES: &[&[&str]] = &[
    GPU,
    MEMORY,
    CPU,
    &["time", "time-min"],
    &["export", "export-file"],
    &["ntasks-per-gpu", "ntasks-per-tres", "ntasks-per-node"],
    &["ntasks-per-gpu", "ntasks-per-tres", "tres-per-task"],
    &["exclusive", "oversubscribe"],
    &["exclusive", "overlap"],
    &["core-spec", "thread-spec"],
    &["hint", "ntasks-per-core"],
    &["hint", "threads-per-core"],
    &["hint", "extra-node-info"],
    &["hint", "cpu-bind"],
    &["verbose", "quiet"],
    &["bb", "bbf"],
    &["exact", "whole"],
    &["requeue", "no-requeue"],
    &["bell", "no-bell"],
    &["nodelist", "nodefile"],
    &["extra-node-info", "sockets-per-node"],
    &["extra-node-info", "cores-per-socket"],
    &["extra-node-info", "threads-per-core"],
];

/// The names under which an option with this value appears in the families.
pub fn members<'n>(name: &'n str, value: &[u8]) -> Vec<&'n str> {
    let mut members = vec![name];
    if name == "tres-per-task" {
        members.extend(gres::gpus_in_list(value).is_requested().then_some(GPU_PER_TASK));
        members.extend(gres::cpus_in_list(value).map(|_| CPU_PER_TASK));
    }
    members
}

/// Whether a job that has the option `present` gets no default for `default`.
pub fn silences(present: &str, default: &str) -> bool {
    // `--time-min` sets no limit: without a `--time` the job may run as long as the partition allows.
    are_rivals(present, default) && (present, default) != ("time-min", "time")
}

pub fn are_rivals(one: &str, other: &str) -> bool {
    one == other || FAMILIES.iter().any(|family| family.contains(&one) && family.contains(&other))
}
