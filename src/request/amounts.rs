//! The least that a component asks for, however it was spelt.

use bstr::BString;

use super::component::{Component, Setting};
use crate::slurm::options::Kind;
use crate::slurm::values::gres::{self, Gpus};
use crate::slurm::values::{self, UNLIMITED, array, nodes, size};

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

    fn settled_if(settled: bool, number: u64) -> Self {
        if settled { Self::Is(number) } else { Self::AtLeast(number) }
    }

    fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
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
        let tasks_per_node = shape.tasks_on_busiest_node();
        self.nodes = Quantity::Is(shape.least_nodes);
        self.cpus = Quantity::Is(shape.tasks.saturating_mul(shape.cpus_per_task));
        self.cpus_per_node = tasks_per_node.map(|tasks| tasks.saturating_mul(shape.cpus_per_task));
        let Some((gpus, most_gpus)) = shape.gpus(asked) else {
            return;
        };
        self.gpus = Quantity::Is(gpus);
        self.gpus_per_node = match asked.per_node.total() {
            Some(count @ 1..) => Quantity::Is(count),
            _ => {
                let by_tasks = asked
                    .per_task
                    .total()
                    .unwrap_or(0)
                    .saturating_mul(tasks_per_node.least().unwrap_or(1));
                let least = gpus
                    .div_ceil(shape.most_nodes)
                    .max(by_tasks)
                    .max(asked.per_socket.total().unwrap_or(0));
                Quantity::settled_if(shape.has_fixed_nodes(), least)
            }
        };
        match shape.cpus_per_gpu {
            Some(cpus) => {
                self.cpus_per_gpu = Quantity::Is(cpus);
                self.cpus = Quantity::Is(gpus.saturating_mul(cpus));
                self.cpus_per_node = self.gpus_per_node.map(|gpus| gpus.saturating_mul(cpus));
            }
            None => {
                let cpus = shape.tasks.saturating_mul(shape.cpus_per_task);
                self.cpus_per_gpu =
                    Quantity::settled_if(gpus == most_gpus, cpus.div_ceil(most_gpus));
            }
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

/// The GPU options are constraints that must all hold; none overrides another.
struct GpuRequest {
    is_made: bool,
    per_job: Gpus,
    per_node: Gpus,
    per_socket: Gpus,
    per_task: Gpus,
}

impl GpuRequest {
    fn of(component: &Component) -> Self {
        let gpus = |name| component.get(name).map(Setting::gpus).unwrap_or_default();
        Self {
            is_made: component.settings().any(Setting::asks_for_gpus),
            per_job: gpus("gpus"),
            // Slurm joins these two in this order, so `--gres=gpu:1` silently cuts `--gpus-per-node=2`.
            per_node: gpus("gpus-per-node").followed_by(gpus("gres")),
            per_socket: gpus("gpus-per-socket"),
            per_task: gpus("gpus-per-task").followed_by(gpus("tres-per-task")),
        }
    }

    fn all(&self) -> [&Gpus; 4] {
        [&self.per_job, &self.per_node, &self.per_socket, &self.per_task]
    }

    fn types(&self) -> Vec<BString> {
        let mut types: Vec<BString> =
            self.all().iter().flat_map(|gpus| gpus.counts.keys().flatten().cloned()).collect();
        types.sort();
        types.dedup();
        types
    }
}

/// Nodes and tasks. Every number is at least 1.
struct Shape {
    least_nodes: u64,
    /// `UNLIMITED` if nothing holds the job back from spreading.
    most_nodes: u64,
    tasks: u64,
    tasks_are_given: bool,
    /// Only where it is exact. Beside `--ntasks`, `--ntasks-per-node` is a ceiling.
    tasks_per_node: Option<u64>,
    tasks_per_gpu: Option<u64>,
    cpus_per_task: u64,
    cpus_per_gpu: Option<u64>,
}

impl Shape {
    /// `None` if one of the numbers cannot be read.
    fn of(component: &Component, asked: &GpuRequest) -> Option<Self> {
        let number = |name| {
            component
                .value(name)
                .map_or(Some(None), |text| values::quantity(Kind::Positive, text).map(Some))
        };
        let (tasks, per_node) = (number("ntasks")?, number("ntasks-per-node")?);
        let tasks_per_gpu = number("ntasks-per-gpu")?.or(number("ntasks-per-tres")?);
        let range =
            component.value("nodes").map_or(Some(None), |text| nodes::range(text).map(Some))?;
        let hosts = component.value("nodelist").and_then(nodes::host_count).unwrap_or(1);
        let [job_gpus, node_gpus, _, task_gpus] =
            asked.all().map(|gpus| gpus.total().filter(|&count| count > 0));

        // Without -N a job spreads as far as its tasks, or else its GPUs, can fill nodes.
        let spread = || tasks.or(job_gpus).unwrap_or(1).max(hosts);
        let mut most_nodes = range.map_or_else(spread, |range| range.most.unwrap_or(UNLIMITED));
        most_nodes = most_nodes.min(tasks.unwrap_or(UNLIMITED)).max(1);
        let for_tasks = tasks.zip(per_node).map_or(1, |(tasks, per_node)| tasks.div_ceil(per_node));
        let mut least_nodes =
            range.map_or(1, |range| range.least).max(hosts).max(for_tasks).clamp(1, most_nodes);

        // A total beside a per-node count fixes the number of nodes.
        let total = job_gpus.or(tasks.zip(tasks_per_gpu).map(|(tasks, each)| tasks.div_ceil(each)));
        if let Some((total, each)) = total.zip(node_gpus) {
            least_nodes = total.div_ceil(each);
            most_nodes = least_nodes;
        }

        let gpus = job_gpus.or(node_gpus.map(|each| each.saturating_mul(least_nodes)));
        let derived = per_node
            .map(|each| each.saturating_mul(least_nodes))
            .or(gpus.zip(tasks_per_gpu).map(|(gpus, each)| gpus.saturating_mul(each)))
            .or(job_gpus.zip(task_gpus).map(|(gpus, each)| gpus.div_ceil(each)));
        let in_tres = component.value("tres-per-task").and_then(gres::cpus_in_list);
        Some(Self {
            least_nodes,
            most_nodes,
            tasks: tasks.or(derived).unwrap_or(least_nodes),
            tasks_are_given: tasks.is_some(),
            tasks_per_node: per_node.filter(|_| tasks.is_none()),
            tasks_per_gpu,
            cpus_per_task: number("cpus-per-task")?.or(in_tres).unwrap_or(1).max(1),
            cpus_per_gpu: number("cpus-per-gpu")?,
        })
    }

    fn has_fixed_nodes(&self) -> bool {
        self.least_nodes == self.most_nodes
    }

    fn tasks_on_busiest_node(&self) -> Quantity {
        let spread =
            Quantity::settled_if(self.has_fixed_nodes(), self.tasks.div_ceil(self.most_nodes));
        self.tasks_per_node.map_or(spread, Quantity::Is)
    }

    /// The GPUs on the fewest nodes, and the most that the same tasks could be given. Both are at least 1.
    fn gpus(&self, asked: &GpuRequest) -> Option<(u64, u64)> {
        let [per_job, per_node, per_socket, per_task] = asked.all().map(Gpus::total);
        let on_each_node = per_node?.max(per_socket?);
        let by_ratio =
            self.tasks_per_gpu.filter(|_| self.tasks_are_given).map_or(0, |each| self.tasks / each);
        let fixed = per_job?.max(per_task?.saturating_mul(self.tasks)).max(by_ratio);
        // Unless their number was given, the tasks grow with the nodes just as the GPUs do.
        let widest = if self.tasks_are_given { self.most_nodes } else { self.least_nodes };
        let [least, most] =
            [self.least_nodes, widest].map(|nodes| fixed.max(on_each_node.saturating_mul(nodes)));
        (least > 0).then_some((least, most))
    }
}
