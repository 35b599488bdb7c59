//! Slurm's variables that do not stand for one option.

use bstr::ByteSlice;

pub const JOB_ID: &str = "SLURM_JOB_ID";
pub const CLUSTER_NAME: &str = "SLURM_CLUSTER_NAME";
/// sbatch and salloc set it to a component's hint, and so read it back for the next.
pub const HINT: &str = "SLURM_HINT";
pub const CONF: &str = "SLURM_CONF";
/// The `--export` of every srun inside a batch job. sbatch sets it to its own unless it exists.
pub const EXPORT_ENV: &str = "SLURM_EXPORT_ENV";
/// Left by salloc and by older jobs. It sends srun to that cluster, whatever SLURM_CONF says.
pub const WORKING_CLUSTER: &str = "SLURM_WORKING_CLUSTER";
/// After a command's prefix, this names the half of `--switches` that follows the `@`.
pub const SWITCH_WAIT: &str = "_WAIT4SWITCH";

/// These beat SLURM_CONF, and reach the job, where its srun looks the job id up on that cluster.
pub const CLUSTER_CHOICE: [&str; 3] = ["SLURM_CLUSTERS", "SBATCH_CLUSTERS", "SALLOC_CLUSTERS"];

/// Set in a job or a step, and read by srun as options. sbatch reads none of them.
const JOB_SIZING: &[&str] = &[
    "SLURM_CPUS_PER_GPU",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPU_BIND",
    "SLURM_CPU_BIND_LIST",
    "SLURM_CPU_BIND_TYPE",
    "SLURM_CPU_BIND_VERBOSE",
    "SLURM_DISTRIBUTION",
    "SLURM_GPUS",
    "SLURM_GPUS_PER_NODE",
    "SLURM_GPUS_PER_SOCKET",
    "SLURM_GPUS_PER_TASK",
    "SLURM_GPU_BIND",
    "SLURM_HET_SIZE",
    "SLURM_JOB_NUM_NODES",
    "SLURM_MEM_PER_CPU",
    "SLURM_MEM_PER_GPU",
    "SLURM_MEM_PER_NODE",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_NTASKS_PER_CORE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_NTASKS_PER_NODE",
    "SLURM_NTASKS_PER_SOCKET",
    "SLURM_NTASKS_PER_TRES",
    "SLURM_PACK_SIZE",
    "SLURM_STEP_GRES",
    "SLURM_THREADS_PER_CORE",
    "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
];

/// srun also reads each variable with these, and a component's number, after its name. Weakest first.
pub const COMPONENT_SUFFIXES: [&str; 2] = ["_PACK_GROUP_", "_HET_GROUP_"];

/// Whether the variable describes the size of the enclosing job, or of one of its components.
pub fn sizes_a_job(variable: &[u8]) -> bool {
    let stem = COMPONENT_SUFFIXES.iter().find_map(|suffix| variable.split_once_str(suffix));
    let stem = stem.map_or(variable, |(stem, _)| stem);
    JOB_SIZING.iter().any(|name| name.as_bytes() == stem)
}
