//! The least that a component asks for, however it was spelt.

use bstr::BString;

use super::component::{Component, Setting};
use super::shape::{GpuRequest, NodeSize, Shape};
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::values::gres::Gpus;
use crate::slurm::values::{UNLIMITED, array, count, size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Unset,
    /// Asked for, but not in a way that gives a number.
    Unknown,
    /// Depends on the nodes that Slurm picks. Good enough to be above a limit, never to be below one.
    AtLeast(u64),
    Is(u64),
}

impl Quantity {
    pub fn least(self) -> Option<u64> {
        match self {
            Self::AtLeast(number) | Self::Is(number) => Some(number),
            Self::Unset | Self::Unknown => None,
        }
    }

    pub(super) fn settled_if(settled: bool, number: u64) -> Self {
        if settled { Self::Is(number) } else { Self::AtLeast(number) }
    }

    fn or_more(self) -> Self {
        self.least().map_or(self, Self::AtLeast)
    }

    pub(super) fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        match self {
            Self::AtLeast(number) => Self::AtLeast(change(number)),
            Self::Is(number) => Self::Is(change(number)),
            Self::Unset | Self::Unknown => self,
        }
    }
}

impl From<Option<u64>> for Quantity {
    fn from(number: Option<u64>) -> Self {
        number.map_or(Self::Unknown, Self::Is)
    }
}

/// The per-node amounts are those of the busiest node. Memory is in MiB.
#[derive(Clone, Debug)]
pub struct Amounts {
    pub gpus: Quantity,
    pub nodes: Quantity,
    pub cpus: Quantity,
    pub gpus_per_node: Quantity,
    pub cpus_per_node: Quantity,
    pub mem_per_node: Quantity,
    pub cpus_per_gpu: Quantity,
    pub mem_per_gpu: Quantity,
    pub array_size: Quantity,
    pub gpu_types: Vec<BString>,
}

impl Amounts {
    /// Whichever command makes the job: srun derives the fewest tasks from the other options.
    pub fn of(component: &Component) -> Self {
        Self::for_command(component, Command::Srun, None)
    }

    /// With a `node`, a job that may spread is packed on nodes of that size. Otherwise it spreads as far as it can.
    pub fn for_command(component: &Component, command: Command, node: Option<NodeSize>) -> Self {
        let asked = GpuRequest::of(component);
        let mut shape = Shape::of(component, &asked, command);
        if let Some((shape, node)) = shape.as_mut().zip(node) {
            shape.pack(component, node);
        }
        let has_gpus = component.settings().any(Setting::asks_for_gpus)
            && !shape.as_ref().is_some_and(|shape| shape.has_too_few_tasks_for_a_gpu(&asked));
        let unknown_gpus = if has_gpus { Quantity::Unknown } else { Quantity::Unset };
        let mut amounts = Self {
            gpus: unknown_gpus,
            nodes: Quantity::Unknown,
            cpus: Quantity::Unknown,
            gpus_per_node: unknown_gpus,
            cpus_per_node: Quantity::Unknown,
            mem_per_node: Quantity::Unset,
            cpus_per_gpu: unknown_gpus,
            mem_per_gpu: Quantity::Unset,
            array_size: component
                .value(Opt::Array)
                .map_or(Quantity::Unset, |text| array::size(text).into()),
            gpu_types: asked.types(),
        };
        let gpus = shape.as_ref().and_then(|shape| shape.gpus(&asked));
        if let Some(shape) = &shape {
            amounts.count(shape, &asked, gpus);
        }
        let takes_whole_nodes = shape.is_some_and(|shape| shape.takes_whole_nodes);
        if takes_whole_nodes {
            amounts.fill_nodes();
        }
        amounts.weigh(component, gpus.map(|(_, most)| most).filter(|_| !takes_whole_nodes));
        amounts
    }

    fn count(&mut self, shape: &Shape, asked: &GpuRequest, gpus: Option<(u64, u64)>) {
        if let Some((gpus, _)) = gpus {
            self.gpus = Quantity::Is(gpus);
            self.gpus_per_node = shape.gpus_on_busiest_node(asked, gpus);
        }
        let (mut cpus, mut cpus_per_node) = shape.cpus_for_tasks();
        if let Some(((gpus, _), each)) = gpus.zip(shape.cpus_per_gpu) {
            let for_tasks = cpus_per_node.least().unwrap_or(1);
            cpus = cpus.max(gpus.saturating_mul(each));
            cpus_per_node = self.gpus_per_node.map(|gpus| gpus.saturating_mul(each).max(for_tasks));
        }
        let floor = shape.least_cpus_per_node();
        let cpus = cpus.max(floor.saturating_mul(shape.least_nodes));
        self.nodes = Quantity::Is(shape.least_nodes);
        self.cpus = Quantity::Is(cpus);
        self.cpus_per_node = cpus_per_node.map(|cpus| cpus.max(floor));
        if let Some((gpus, most_gpus)) = gpus {
            let share = cpus.div_ceil(most_gpus);
            self.cpus_per_gpu = match shape.cpus_per_gpu {
                Some(each) => Quantity::Is(each.max(share)),
                None => Quantity::settled_if(gpus == most_gpus, share),
            };
        }
    }

    /// A whole node brings all of its CPUs and GPUs, and we know the number of neither.
    fn fill_nodes(&mut self) {
        for count in
            [&mut self.gpus, &mut self.gpus_per_node, &mut self.cpus, &mut self.cpus_per_node]
        {
            *count = count.or_more();
        }
        if self.gpus != Quantity::Unset {
            self.cpus_per_gpu = Quantity::Unknown;
        }
    }

    /// `most_gpus` is the most that the memory may be shared between, if that is known.
    fn weigh(&mut self, component: &Component, most_gpus: Option<u64>) {
        let times = |quantity: Quantity, size: Option<u64>| match size {
            // Zero asks for all of a node's memory.
            Some(0) => Quantity::Is(UNLIMITED),
            Some(size) => quantity.map(|count| count.saturating_mul(size)),
            None => Quantity::Unknown,
        };
        let asked = |name| component.value(name).map(size::mebibytes);
        let one_each = if self.gpus == Quantity::Unset { Quantity::Unset } else { Quantity::Is(1) };
        if let Some(size) = asked(Opt::MemPerGpu) {
            // Here zero leaves the memory to the partition's default.
            let size = size.filter(|&size| size > 0);
            self.mem_per_node = times(self.gpus_per_node, size);
            self.mem_per_gpu = times(one_each, size);
        } else if let Some(size) = asked(Opt::MemPerCpu) {
            self.mem_per_node = times(self.cpus_per_node, size);
            self.mem_per_gpu = match (self.cpus, self.gpus, most_gpus, size) {
                (.., Some(_), Some(0)) => Quantity::Is(UNLIMITED),
                // From the totals, since the CPUs per GPU have been rounded up.
                (Quantity::Is(cpus), Quantity::Is(gpus), Some(most), Some(size)) => {
                    let by_totals = cpus.saturating_mul(size).div_ceil(most);
                    let stated = component.value(Opt::CpusPerGpu).and_then(count);
                    let share = by_totals.max(stated.unwrap_or(0).saturating_mul(size));
                    Quantity::settled_if(gpus == most || stated.is_some(), share)
                }
                _ => Quantity::Unknown,
            };
        } else if let Some(size) = asked(Opt::Mem) {
            self.mem_per_node = times(Quantity::Is(1), size);
            self.mem_per_gpu = match (self.gpus_per_node, most_gpus, size) {
                (_, Some(_), Some(0)) => Quantity::Is(UNLIMITED),
                (Quantity::Is(gpus), _, Some(size)) => Quantity::Is(size.div_ceil(gpus)),
                (_, Some(gpus), Some(size)) => Quantity::AtLeast(size.div_ceil(gpus)),
                _ => Quantity::Unknown,
            };
        }
        if self.gpus == Quantity::Unset {
            self.mem_per_gpu = Quantity::Unset;
        }
    }
}

impl Setting {
    /// The GPUs that this one option names.
    pub fn gpus(&self) -> Gpus {
        self.name.grammar().gpus(self.text())
    }

    pub fn asks_for_gpus(&self) -> bool {
        // With no other GPU option, these create a request for tasks / value GPUs.
        self.gpus().is_requested() || [Opt::NtasksPerGpu, Opt::NtasksPerTres].contains(&self.name)
    }
}
