//! The nodes, tasks and GPUs that a component's options settle between them.

use bstr::BString;

use super::amounts::Quantity;
use super::component::{Component, Setting};
use super::cores::Cores;
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::values::gres::{self, Gpus};
use crate::slurm::values::{self, Grammar, UNLIMITED, nodes, size};

/// The GPU options are constraints that must all hold; none overrides another.
pub struct GpuRequest {
    per_job: Gpus,
    per_node: Gpus,
    per_socket: Gpus,
    per_task: Gpus,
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

    fn all(&self) -> [&Gpus; 4] {
        [&self.per_job, &self.per_node, &self.per_socket, &self.per_task]
    }

    fn names_any(&self) -> bool {
        self.all().iter().any(|gpus| gpus.is_requested())
    }

    pub fn types(&self) -> Vec<BString> {
        let mut types: Vec<BString> =
            self.all().iter().flat_map(|gpus| gpus.counts.keys().flatten().cloned()).collect();
        types.sort();
        types.dedup();
        types
    }
}

/// The CPUs and the MiB of memory that one node has.
#[derive(Clone, Copy)]
pub struct NodeSize {
    pub cpus: u64,
    pub memory: u64,
}

/// Nodes and tasks. Every number is at least 1.
pub struct Shape {
    pub least_nodes: u64,
    /// `UNLIMITED` if nothing holds the job back from spreading.
    pub most_nodes: u64,
    tasks: u64,
    /// The most tasks, where their number does not grow with the nodes.
    fixed_tasks: Option<u64>,
    /// Only where it is exact.
    tasks_per_node: Option<u64>,
    /// `--ntasks-per-node`. Beside `--ntasks` it is a ceiling, up to which some releases fill every node.
    stated_tasks_per_node: Option<u64>,
    tasks_per_gpu: Option<u64>,
    pub cpus_per_task: Option<u64>,
    /// `--mincpus`, which is also what `#PBS -l ncpus=` becomes.
    pub mincpus: u64,
    /// All of a node's tasks may then share the CPUs of one.
    overcommits: bool,
    pub cpus_per_gpu: Option<u64>,
    pub cores: Cores,
    /// It then gets all of their CPUs and GPUs, however few it asked for.
    pub takes_whole_nodes: bool,
    is_packed: bool,
}

impl Shape {
    /// `None` if one of the numbers cannot be read.
    pub fn of(component: &Component, asked: &GpuRequest, command: Command) -> Option<Self> {
        let number = |name| {
            component
                .value(name)
                .map_or(Some(None), |text| Grammar::Positive.quantity(text).map(Some))
        };
        let (stated_tasks, per_node) = (number(Opt::Ntasks)?, number(Opt::NtasksPerNode)?);
        let tasks_per_gpu = number(Opt::NtasksPerGpu)?.or(number(Opt::NtasksPerTres)?);
        let range =
            component.value(Opt::Nodes).map_or(Some(None), |text| nodes::range(text).map(Some))?;
        let named_hosts = component.value(Opt::Nodelist).and_then(nodes::host_count);
        let hosts = named_hosts.unwrap_or(1);
        let [job_gpus, node_gpus, _, task_gpus] =
            asked.all().map(|gpus| gpus.total().filter(|&count| count > 0));
        let cores = Cores::of(component);

        // On a fixed number of nodes, sbatch and salloc make a task for each socket, core and thread asked for.
        let fixed_nodes = range.and_then(|range| range.most.filter(|&most| most == range.least));
        let by_cores = fixed_nodes
            .or(named_hosts.filter(|_| range.is_none()))
            .zip(cores.product)
            .filter(|_| command != Command::Srun && stated_tasks.or(per_node).is_none())
            .map(|(nodes, (least, most))| {
                (nodes.saturating_mul(least), nodes.saturating_mul(most))
            });
        // Failing that, `--ntasks-per-gpu` alone asks for one GPU on each of them.
        let by_ratio = fixed_nodes
            .zip(tasks_per_gpu)
            .filter(|_| !asked.names_any())
            .map(|(nodes, each)| nodes.saturating_mul(each));
        let tasks = stated_tasks.or(by_cores.map(|(least, _)| least.max(1))).or(by_ratio);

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
        // Beside a total of GPUs, newer releases let `--ntasks-per-gpu` override `--ntasks`.
        let for_gpus = job_gpus.zip(tasks_per_gpu).map(|(gpus, each)| gpus.saturating_mul(each));
        let in_tres = component.value(Opt::TresPerTask).and_then(gres::cpus_in_list);
        Some(Self {
            least_nodes,
            most_nodes,
            tasks: tasks.or(derived).unwrap_or(least_nodes).min(for_gpus.unwrap_or(UNLIMITED)),
            fixed_tasks: tasks.max(by_cores.map(|(_, most)| most)),
            tasks_per_node: per_node.filter(|_| tasks.is_none()),
            stated_tasks_per_node: per_node,
            tasks_per_gpu,
            cpus_per_task: number(Opt::CpusPerTask)?.or(in_tres).map(|cpus| cpus.max(1)),
            is_packed: false,
            mincpus: component.value(Opt::Mincpus).and_then(values::count).unwrap_or(1).max(1),
            overcommits: component.get(Opt::Overcommit).is_some(),
            cpus_per_gpu: number(Opt::CpusPerGpu)?,
            cores,
            takes_whole_nodes: takes_whole_nodes(component),
        })
    }

    /// Keeps the job to as few nodes of that size as hold its tasks, which is what Slurm does unless told otherwise.
    pub fn pack(&mut self, component: &Component, node: NodeSize) {
        if self.fixed_tasks.is_none()
            || [Opt::Nodes, Opt::SpreadJob].iter().any(|name| component.given(*name).is_some())
        {
            return;
        }
        let threads = if self.cores.may_skip_threads { 2 } else { 1 };
        let cpus = self.cpus_per_task.unwrap_or(1);
        let memory = component.value(Opt::MemPerCpu).and_then(size::mebibytes).unwrap_or(0);
        let by_memory = node.memory.checked_div(memory.saturating_mul(cpus)).unwrap_or(UNLIMITED);
        let tasks_per_node = (node.cpus / cpus.saturating_mul(threads)).min(by_memory).max(1);
        let nodes = self.tasks.div_ceil(tasks_per_node);
        self.most_nodes = nodes.max(self.least_nodes).min(self.most_nodes);
        self.is_packed = true;
    }

    /// `--mincpus` is sure to be granted only to a job that says nothing of tasks. Otherwise it may just choose the nodes.
    pub fn least_cpus_per_node(&self) -> u64 {
        let is_silent =
            self.fixed_tasks.or(self.stated_tasks_per_node).or(self.tasks_per_gpu).is_none()
                && self.cores.product.is_none();
        if is_silent { self.mincpus } else { 1 }
    }

    /// `--spread-job` takes `--ntasks-per-node` alone for the number of tasks, and gives each a full node's share.
    pub fn spread(&mut self, component: &Component) {
        if component.get(Opt::SpreadJob).is_some() && component.given(Opt::Nodes).is_none() {
            self.most_nodes = self.most_nodes.max(self.tasks_per_node.unwrap_or(1));
        }
    }

    /// Whether the job asks for GPUs that are not counted by node, and that one node may lack.
    pub fn may_spread_for_gpus(&self, asked: &GpuRequest) -> bool {
        asked.per_job.total() > Some(1)
            || asked.per_task.is_requested()
            || self.tasks_per_gpu.is_some()
    }

    /// Slurm divides the tasks by `--ntasks-per-gpu` and rounds down, so the job runs without a GPU.
    pub fn has_too_few_tasks_for_a_gpu(&self, asked: &GpuRequest) -> bool {
        !asked.names_any()
            && self.fixed_tasks.zip(self.tasks_per_gpu).is_some_and(|(tasks, each)| tasks < each)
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
        let cpus = |tasks: u64| tasks.saturating_mul(self.cpus_per_task.unwrap_or(1));
        (cpus(tasks), on_one_node.map(cpus))
    }

    /// `--gpus-per-socket` counts only the sockets on which the job has a task.
    fn sockets_used_by(&self, tasks: u64) -> u64 {
        if self.overcommits { 1 } else { self.cores.least_sockets.min(tasks) }
    }

    pub fn gpus_on_busiest_node(&self, asked: &GpuRequest, gpus: u64) -> Quantity {
        if let Some(count @ 1..) = asked.per_node.total() {
            return Quantity::Is(count);
        }
        let tasks = self.tasks_on_busiest_node().least().unwrap_or(1);
        let by_tasks = asked.per_task.total().unwrap_or(0).saturating_mul(tasks);
        let by_sockets =
            asked.per_socket.total().unwrap_or(0).saturating_mul(self.sockets_used_by(tasks));
        let least = gpus.div_ceil(self.most_nodes).max(by_tasks).max(by_sockets);
        Quantity::settled_if(self.has_fixed_nodes() && by_sockets == 0, least)
    }

    /// The fewest GPUs that the job gets on so many nodes.
    pub fn gpus_on(&self, nodes: u64, asked: &GpuRequest) -> Option<u64> {
        let [per_job, per_node, per_socket, per_task] = asked.all().map(Gpus::total);
        let per_job = per_job?;
        let by_ratio = self.tasks_per_gpu.filter(|_| self.fixed_tasks.is_some() && per_job == 0);
        let sockets = match self.tasks_per_node {
            Some(tasks) => self.sockets_used_by(tasks).saturating_mul(nodes),
            // One node may have all the tasks that the others can spare.
            None => {
                let others = nodes - 1;
                self.sockets_used_by(self.tasks.saturating_sub(others).max(1))
                    .saturating_add(others)
            }
        };
        let counts = [
            per_job,
            by_ratio.map_or(0, |each| self.tasks / each),
            per_task?.saturating_mul(self.tasks),
            per_node?.saturating_mul(nodes),
            per_socket?.saturating_mul(sockets),
        ];
        counts.into_iter().max()
    }

    /// The GPUs on the fewest nodes, and the most that the same tasks could be given. Both are at least 1.
    pub fn gpus(&self, asked: &GpuRequest) -> Option<(u64, u64)> {
        // Unless their number is fixed, the tasks grow with the nodes just as the GPUs do.
        let widest = if self.fixed_tasks.is_some() { self.most_nodes } else { self.least_nodes };
        let least = self.gpus_on(self.least_nodes, asked).filter(|&gpus| gpus > 0)?;
        // A task may lie on two sockets, though the job asked for one.
        let sockets = self.cores.least_sockets.max(2).saturating_mul(widest);
        // Newer releases give each node that the tasks need a GPU, even past `--gpus`.
        let one_each = if self.is_packed { widest } else { 0 };
        let by_sockets = asked.per_socket.total()?.saturating_mul(sockets);
        Some((least, self.gpus_on(widest, asked)?.max(least).max(by_sockets).max(one_each)))
    }

    pub fn most_tasks_and_gpus_on(&self, nodes: u64, asked: &GpuRequest) -> (u64, u64) {
        let [per_job, per_node, per_socket, per_task] =
            asked.all().map(|gpus| gpus.total().unwrap_or(UNLIMITED));
        let for_nodes = per_job.max(per_node.max(per_job.min(1)).saturating_mul(nodes));
        let tasks = [
            self.fixed_tasks.unwrap_or(0),
            self.stated_tasks_per_node.unwrap_or(1).saturating_mul(nodes),
            for_nodes.checked_div(per_task).unwrap_or(0),
            for_nodes.saturating_mul(self.tasks_per_gpu.unwrap_or(0)),
        ];
        let tasks = tasks.into_iter().fold(1, u64::max);
        let by_ratio = self.tasks_per_gpu.map_or(0, |each| tasks / each);
        // The job may lie on more sockets than it asked for.
        let is_open = self.takes_whole_nodes || per_socket > 0;
        let gpus = for_nodes.max(per_task.saturating_mul(tasks)).max(by_ratio);
        (tasks, if is_open { UNLIMITED } else { gpus })
    }
}

/// `--exclusive=user` and its kin only keep other people away. Specialized cores imply `--exclusive` where a site allows them.
fn takes_whole_nodes(component: &Component) -> bool {
    let is_whole = |setting: &Setting| {
        ["", "exclusive", "allocation"]
            .iter()
            .any(|word| setting.text().eq_ignore_ascii_case(word.as_bytes()))
    };
    component.get(Opt::Exclusive).is_some_and(is_whole)
        || [Opt::CoreSpec, Opt::ThreadSpec].iter().any(|name| component.given(*name).is_some())
}
