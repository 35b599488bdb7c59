//! Keeps defaults and the rare layout options apart.
//!
//! Whether the controller can place a job with such an option depends on the job's other counts, on the
//! nodes' sockets and cores, and on the release. We cannot work that out, so we do not make such mixtures.

use bstr::ByteSlice;

use super::component::{Component, Setting};
use super::relations::{NEEDS, related};
use crate::slurm::Opt;
use crate::slurm::values;

/// How an option shapes a job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// GPUs or other GRES, for each node or for the whole job.
    Gres,
    /// A number of nodes, tasks or CPUs, GPUs for each task, or the use of a core's threads.
    Size,
    /// Where on the nodes, sockets and cores the tasks go.
    Layout,
}

impl Class {
    fn of(setting: &Setting) -> Option<Self> {
        let has = |word| setting.text().to_ascii_lowercase().contains_str(word);
        match setting.name {
            _ if setting.is_empty() => None,
            Opt::Gres | Opt::Gpus | Opt::GpusPerNode => Some(Self::Gres),
            Opt::NtasksPerCore if values::count(setting.text()) == Some(1) => Some(Self::Size),
            // With a slash it names a file, whose hosts we do not count.
            Opt::Nodelist if has("/") => Some(Self::Layout),
            Opt::Distribution if has("plane") || has("arbitrary") => Some(Self::Layout),
            Opt::Nodes
            | Opt::Nodelist
            | Opt::Ntasks
            | Opt::NtasksPerNode
            | Opt::CpusPerTask
            | Opt::CpusPerGpu
            | Opt::GpusPerTask
            | Opt::TresPerTask
            | Opt::Hint
            | Opt::ThreadsPerCore => Some(Self::Size),
            Opt::NtasksPerCore
            | Opt::NtasksPerSocket
            | Opt::NtasksPerGpu
            | Opt::NtasksPerTres
            | Opt::SocketsPerNode
            | Opt::CoresPerSocket
            | Opt::ExtraNodeInfo
            | Opt::Mincpus
            | Opt::Overcommit
            | Opt::SpreadJob
            | Opt::CoreSpec
            | Opt::ThreadSpec
            | Opt::GpusPerSocket
            | Opt::GresFlags
            | Opt::Contiguous
            | Opt::Segment
            | Opt::Nodefile => Some(Self::Layout),
            _ => None,
        }
    }
}

impl Setting {
    pub fn is_layout(&self) -> bool {
        Class::of(self) == Some(Class::Layout)
    }

    /// Whether Slurm takes this option only beside `other` or one like it.
    pub fn depends_on(&self, other: &Setting) -> bool {
        self.is_counted_by_tasks() && other.counts_nodes_or_tasks()
            || related(NEEDS, self).any(|needed| other.meets_one_of(needed))
    }
}

impl Component {
    /// Whether the default would put a layout option beside a size or another layout option.
    pub(super) fn mixes_layouts_with(&self, default: &Setting) -> bool {
        let Some(class) = Class::of(default) else { return false };
        self.settings().any(|present| match (class, Class::of(present)) {
            (Class::Size, Some(Class::Layout)) => match present.name {
                // These only choose among the places that the sizes leave.
                Opt::GresFlags | Opt::Contiguous => false,
                // `--ntasks-per-gpu` asks for GPUs, which need their CPUs like any others.
                _ => !(default.name == Opt::CpusPerGpu && present.is_counted_by_tasks()),
            },
            (Class::Layout, Some(Class::Layout | Class::Size)) => {
                !default.depends_on(present) || present.is_layout() && default.is_counted_by_tasks()
            }
            // Unlike GPUs for each node, a total leaves Slurm to choose the nodes and tasks.
            (Class::Layout, Some(Class::Gres)) => present.name == Opt::Gpus,
            _ => false,
        })
    }
}
