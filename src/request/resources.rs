//! The GPUs and the memory that a component's options state, before nodes and tasks multiply them.

use bstr::BString;

use super::component::{Component, Setting};
use crate::slurm::Opt;
use crate::slurm::values::gres::Gpus;
use crate::slurm::values::size;

/// The GPU options are constraints that must all hold; none overrides another.
pub struct GpuRequest {
    pub per_job: Gpus,
    pub per_node: Gpus,
    pub per_socket: Gpus,
    pub per_task: Gpus,
}

impl GpuRequest {
    pub fn of(component: &Component) -> Self {
        let gpus = |name| component.get(name).map(Setting::gpus).unwrap_or_default();
        Self {
            per_job: gpus(Opt::Gpus),
            // Slurm joins these two in this order, so `--gres=gpu:1` silently cuts `--gpus-per-node=2`.
            per_node: gpus(Opt::GpusPerNode).followed_by(gpus(Opt::Gres)),
            per_socket: gpus(Opt::GpusPerSocket),
            per_task: gpus(Opt::GpusPerTask).followed_by(gpus(Opt::TresPerTask)),
        }
    }

    /// In the order of the fields.
    pub fn all(&self) -> [&Gpus; 4] {
        [&self.per_job, &self.per_node, &self.per_socket, &self.per_task]
    }

    pub fn is_empty(&self) -> bool {
        !self.all().iter().any(|gpus| gpus.is_requested())
    }

    /// Sorted, and each once.
    pub fn types(&self) -> Vec<BString> {
        let mut types: Vec<BString> =
            self.all().iter().flat_map(|gpus| gpus.counts.keys().flatten().cloned()).collect();
        types.sort();
        types.dedup();
        types
    }
}

pub struct MemoryRequest {
    pub per: Per,
    /// In MiB. `None` if it cannot be read.
    pub size: Option<u64>,
}

pub enum Per {
    Gpu,
    Cpu,
    Node,
}

impl MemoryRequest {
    pub fn of(component: &Component) -> Option<Self> {
        let options =
            [(Opt::MemPerGpu, Per::Gpu), (Opt::MemPerCpu, Per::Cpu), (Opt::Mem, Per::Node)];
        options.into_iter().find_map(|(name, per)| {
            Some(Self { per, size: size::mebibytes(component.value(name)?) })
        })
    }
}
