//! The least that a component asks for, however it was spelt.

use bstr::BString;

use super::component::{Component, Setting};
use super::shape::{GpuRequest, Shape};
use crate::slurm::values::gres::{self, Gpus};
use crate::slurm::values::{UNLIMITED, array, size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Unset,
    /// Asked for, but not in a way that gives a number.
    Unknown,
    /// Depends on how Slurm spreads the job. Good enough to be above a limit, never to be below one.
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
    pub fn of(component: &Component) -> Self {
        let asked = GpuRequest::of(component);
        let unknown_gpus = if asked.is_made { Quantity::Unknown } else { Quantity::Unset };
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
                .value("array")
                .map_or(Quantity::Unset, |text| array::size(text).into()),
            gpu_types: asked.types(),
        };
        if let Some(shape) = Shape::of(component, &asked) {
            amounts.count(&shape, &asked);
        }
        amounts.weigh(component);
        amounts
    }

    fn count(&mut self, shape: &Shape, asked: &GpuRequest) {
        let gpus = shape.gpus(asked);
        if let Some((gpus, _)) = gpus {
            self.gpus = Quantity::Is(gpus);
            self.gpus_per_node = shape.gpus_on_busiest_node(asked, gpus);
        }
        let (cpus, cpus_per_node) = match gpus.zip(shape.cpus_per_gpu) {
            Some(((gpus, _), each)) => (
                gpus.saturating_mul(each),
                self.gpus_per_node.map(|gpus| gpus.saturating_mul(each)),
            ),
            None => shape.cpus_for_tasks(),
        };
        let floor = shape.least_cpus_per_node;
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

    fn weigh(&mut self, component: &Component) {
        let times = |quantity: Quantity, size: Option<u64>| match size {
            // Zero asks for all of a node's memory.
            Some(0) => Quantity::Is(UNLIMITED),
            Some(size) => quantity.map(|count| count.saturating_mul(size)),
            None => Quantity::Unknown,
        };
        let asked = |name| component.value(name).map(size::mebibytes);
        let one_each = if self.gpus == Quantity::Unset { Quantity::Unset } else { Quantity::Is(1) };
        if let Some(size) = asked("mem-per-gpu") {
            self.mem_per_node = times(self.gpus_per_node, size);
            self.mem_per_gpu = times(one_each, size);
        } else if let Some(size) = asked("mem-per-cpu") {
            self.mem_per_node = times(self.cpus_per_node, size);
            self.mem_per_gpu = match (self.cpus_per_gpu, self.cpus, self.gpus, size) {
                // From the totals, since the CPUs per GPU have been rounded up.
                (Quantity::Is(_), Quantity::Is(cpus), Quantity::Is(gpus), Some(size @ 1..)) => {
                    Quantity::Is(cpus.saturating_mul(size).div_ceil(gpus))
                }
                (Quantity::AtLeast(cpus), ..) => {
                    times(Quantity::AtLeast(cpus.saturating_sub(1).max(1)), size)
                }
                (cpus, ..) => times(cpus, size),
            };
        } else if let Some(size) = asked("mem") {
            self.mem_per_node = times(Quantity::Is(1), size);
            self.mem_per_gpu = match (self.gpus_per_node, self.gpus, size) {
                (Quantity::Unset, ..) => Quantity::Unset,
                (_, _, Some(0)) => Quantity::Is(UNLIMITED),
                (Quantity::Is(gpus), _, Some(size)) => Quantity::Is(size.div_ceil(gpus)),
                (_, Quantity::Is(gpus), Some(size)) => Quantity::AtLeast(size.div_ceil(gpus)),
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
        match self.name.as_ref() {
            "gres" | "tres-per-task" => gres::gpus_in_list(self.text()),
            "gpus" | "gpus-per-node" | "gpus-per-socket" | "gpus-per-task" => {
                gres::gpus_in_option(self.text())
            }
            _ => Gpus::default(),
        }
    }

    pub fn asks_for_gpus(&self) -> bool {
        // With no other GPU option, these create a request for tasks / value GPUs.
        self.gpus().is_requested()
            || ["ntasks-per-gpu", "ntasks-per-tres"].contains(&self.name.as_ref())
    }
}
