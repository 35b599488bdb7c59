//! The nodes, tasks and GPUs that a component's options settle between them.

use bstr::BString;

use super::amounts::Quantity;
use super::component::{Component, Setting};
use crate::slurm::options::Kind;
use crate::slurm::values::gres::{self, Gpus};
use crate::slurm::values::{self, UNLIMITED, nodes};

/// The GPU options are constraints that must all hold; none overrides another.
pub struct GpuRequest {
    pub is_made: bool,
    per_job: Gpus,
    per_node: Gpus,
    per_socket: Gpus,
    per_task: Gpus,
}

impl GpuRequest {
    pub fn of(component: &Component) -> Self {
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

    pub fn types(&self) -> Vec<BString> {
        let mut types: Vec<BString> =
            self.all().iter().flat_map(|gpus| gpus.counts.keys().flatten().cloned()).collect();
        types.sort();
        types.dedup();
        types
    }
}

/// Nodes and tasks. Every number is at least 1.
pub struct Shape {
    pub least_nodes: u64,
    /// `UNLIMITED` if nothing holds the job back from spreading.
    most_nodes: u64,
    tasks: u64,
    tasks_are_given: bool,
    /// Only where it is exact. Beside `--ntasks`, `--ntasks-per-node` is a ceiling.
    tasks_per_node: Option<u64>,
    tasks_per_gpu: Option<u64>,
    cpus_per_task: u64,
    /// `--mincpus`, which is also what `#PBS -l ncpus=` becomes.
    pub least_cpus_per_node: u64,
    /// All of a node's tasks then share the CPUs of one.
    overcommits: bool,
    pub cpus_per_gpu: Option<u64>,
}

impl Shape {
    /// `None` if one of the numbers cannot be read.
    pub fn of(component: &Component, asked: &GpuRequest) -> Option<Self> {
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
            least_cpus_per_node: component
                .value("mincpus")
                .and_then(values::count)
                .unwrap_or(1)
                .max(1),
            overcommits: component.get("overcommit").is_some(),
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

    /// The CPUs that the tasks need, in all and on the busiest node.
    pub fn cpus_for_tasks(&self) -> (u64, Quantity) {
        let (tasks, on_one_node) = if self.overcommits {
            (self.least_nodes, Quantity::Is(1))
        } else {
            (self.tasks, self.tasks_on_busiest_node())
        };
        let cpus = |tasks: u64| tasks.saturating_mul(self.cpus_per_task);
        (cpus(tasks), on_one_node.map(cpus))
    }

    pub fn gpus_on_busiest_node(&self, asked: &GpuRequest, gpus: u64) -> Quantity {
        if let Some(count @ 1..) = asked.per_node.total() {
            return Quantity::Is(count);
        }
        let tasks = self.tasks_on_busiest_node().least().unwrap_or(1);
        let by_tasks = asked.per_task.total().unwrap_or(0).saturating_mul(tasks);
        let by_sockets = asked.per_socket.total().unwrap_or(0);
        let least = gpus.div_ceil(self.most_nodes).max(by_tasks).max(by_sockets);
        Quantity::settled_if(self.has_fixed_nodes(), least)
    }

    /// The GPUs on the fewest nodes, and the most that the same tasks could be given. Both are at least 1.
    pub fn gpus(&self, asked: &GpuRequest) -> Option<(u64, u64)> {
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
