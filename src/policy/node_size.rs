//! How large a node is taken to be, for a job that leaves its number of nodes to Slurm.
//!
//! Slurm packs such a job on as few nodes as hold it, and `--gres` counts for each of them. So its share per
//! GPU depends on the size of a node, which the site file does not state. A cap per GPU hints at it: it
//! stands for one GPU's part of a node. A guess that is too small only lets a job through.

use super::job::Job;
use crate::request::NodeSize;
use crate::site::{Amount, Partition, PartitionGpus};

/// A node that has GPUs to share out has at least this many.
const FEWEST_GPUS: u64 = 2;
/// The guess for a resource that has no cap.
const USUAL: NodeSize = NodeSize { cpus: 64, memory: 256 << 10 };
/// A generous cap does not show that nodes are larger than this.
const LARGEST: NodeSize = NodeSize { cpus: 128, memory: 512 << 10 };

/// `cap` gives the site's maximum of an amount.
pub fn guess(job: &Job<'_>, cap: impl Fn(Amount) -> Option<u64>) -> NodeSize {
    let policy = job.context.policy;
    let on_smallest_node = |name| gpu_counts(job, policy.partition(name)?)?.into_iter().min();
    let counts =
        job.partitions().into_iter().map(|name| on_smallest_node(name).unwrap_or(FEWEST_GPUS));
    let gpus = counts.min().unwrap_or(FEWEST_GPUS);
    let size = |amount, usual, largest| {
        cap(amount).map_or(usual, |share| share.saturating_mul(gpus).min(largest))
    };
    NodeSize {
        cpus: size(Amount::CpusPerGpu, USUAL.cpus, LARGEST.cpus),
        memory: size(Amount::MemPerGpu, USUAL.memory, LARGEST.memory),
    }
}

/// The partition's GPUs per node, for each type that the job may get. `None` if the site file does not say.
pub fn gpu_counts(job: &Job<'_>, partition: &Partition) -> Option<Vec<u64>> {
    let asked = &job.amounts.gpu_types;
    Some(match partition.gpus.as_ref()? {
        PartitionGpus::Untyped(count) => vec![*count],
        PartitionGpus::Typed(types) if asked.is_empty() => types.values().copied().collect(),
        PartitionGpus::Typed(_) => {
            asked.iter().filter_map(|name| partition.gpus_of_type(name)).collect()
        }
    })
}
