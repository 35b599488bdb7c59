//! The most that a controller may grant a component, which is what a minimum is held against.

use super::amounts::{Amounts, Quantity};
use super::component::Component;
use super::shape::{GpuRequest, NodeSize, Shape};
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::values::{UNLIMITED, size};

/// Tasks that fit on this are not spread on an idle cluster.
const SMALLEST_NODE: NodeSize = NodeSize { cpus: 8, memory: 8 << 10 };
/// Slurm hands out whole cores.
const THREADS_PER_CORE: u64 = 2;
/// In MiB. Slurm adds CPUs to a job that asks for more memory for each, and no site is likely to set it lower.
const LOWEST_MAX_MEM_PER_CPU: u64 = 512;

/// The most that the whole job gets on some number of nodes.
struct Grant {
    gpus: u64,
    cpus: u64,
    memory: u64,
}

impl Amounts {
    /// The per-node amounts are those of the emptiest node.
    pub fn most_granted(component: &Component, command: Command) -> Self {
        let least = Self::for_command(component, command, None);
        let asked = GpuRequest::of(component);
        let Some(mut shape) = Shape::of(component, &asked, command) else {
            return least;
        };
        shape.spread(component);
        if !shape.may_spread_for_gpus(&asked) {
            shape.pack(component, SMALLEST_NODE);
        }
        let spreads = [shape.least_nodes, shape.most_nodes]
            .map(|nodes| (nodes, Grant::on(nodes, component, &shape, &asked)));
        let most = |share: &dyn Fn(u64, &Grant) -> (u64, u64)| {
            let shares = spreads.iter().map(|(nodes, grant)| match share(*nodes, grant) {
                (UNLIMITED, _) => UNLIMITED,
                (total, parts) => total / parts.max(1),
            });
            Quantity::from(shares.max())
        };
        let least_gpus = |nodes| shape.gpus_on(nodes, &asked).unwrap_or(1);
        Self {
            nodes: Quantity::Is(shape.most_nodes),
            gpus: most(&|_, grant| (grant.gpus, 1)),
            cpus: most(&|_, grant| (grant.cpus, 1)),
            gpus_per_node: most(&|nodes, grant| (grant.gpus, nodes)),
            cpus_per_node: most(&|nodes, grant| (grant.cpus, nodes)),
            mem_per_node: most(&|nodes, grant| (grant.memory, nodes)),
            cpus_per_gpu: most(&|nodes, grant| (grant.cpus, least_gpus(nodes))),
            mem_per_gpu: most(&|nodes, grant| (grant.memory, least_gpus(nodes))),
            ..least
        }
    }
}

impl Grant {
    fn on(nodes: u64, component: &Component, shape: &Shape, asked: &GpuRequest) -> Self {
        let (tasks, gpus) = shape.most_tasks_and_gpus_on(nodes, asked);
        // 26.05 may give every node the `--cpus-per-gpu` of all of `--gpus`.
        let repeats = if component.given(Opt::Gpus).is_some() { nodes } else { 1 };
        let cpus = cpus_before_memory(nodes, tasks, gpus.saturating_mul(repeats), shape);
        let stated = [(Opt::MemPerGpu, gpus), (Opt::MemPerCpu, cpus), (Opt::Mem, nodes)]
            .into_iter()
            .find_map(|(name, count)| Some((size::mebibytes(component.value(name)?), count)));
        let Some((size, count)) = stated else {
            return Self { gpus, cpus, memory: UNLIMITED };
        };
        let memory =
            size.filter(|&size| size > 0).map_or(UNLIMITED, |size| size.saturating_mul(count));
        Self { gpus, cpus: cpus.max(memory.div_ceil(LOWEST_MAX_MEM_PER_CPU)), memory }
    }
}

fn cpus_before_memory(nodes: u64, tasks: u64, gpus: u64, shape: &Shape) -> u64 {
    let leaves_it_to_def_cpu_per_gpu =
        gpus > 0 && shape.cpus_per_task.is_none() && shape.cpus_per_gpu.is_none();
    if shape.takes_whole_nodes || leaves_it_to_def_cpu_per_gpu {
        return UNLIMITED;
    }
    let each = shape.cpus_per_task.unwrap_or(1);
    let floor = gpus
        .saturating_mul(shape.cpus_per_gpu.unwrap_or(0))
        .max(shape.mincpus.max(each).saturating_mul(nodes));
    let cpus = match nodes {
        1 => floor.max(tasks.saturating_mul(each)),
        // At worst one node has all the further tasks, while the others are filled up to their floor.
        _ => floor.saturating_add(tasks.saturating_sub(nodes).saturating_mul(each)),
    };
    if shape.cores.may_skip_threads {
        cpus.saturating_mul(THREADS_PER_CORE)
    } else {
        let rounded = cpus.saturating_add(nodes.saturating_mul(THREADS_PER_CORE - 1));
        rounded - rounded % THREADS_PER_CORE
    }
}
