//! What a request says about a node's sockets, cores and threads.

use bstr::ByteSlice;

use super::component::Component;
use crate::slurm::Opt;
use crate::slurm::values::leading_number;

/// In the order of the fields of `--extra-node-info`.
const LEVELS: [Opt; 3] = [Opt::SocketsPerNode, Opt::CoresPerSocket, Opt::ThreadsPerCore];

pub struct Cores {
    pub least_sockets: u64,
    /// The least and the most that sockets, cores and threads multiply to. `None` if none of them is given.
    pub product: Option<(u64, u64)>,
    /// The job may use one thread of each core, and is then charged for the others too.
    pub may_skip_threads: bool,
}

impl Cores {
    pub fn of(component: &Component) -> Self {
        let number = |text: &[u8]| leading_number(text).map_or(1, |(number, _)| number.max(1));
        let together = component.value(Opt::ExtraNodeInfo);
        let hint = component.value(Opt::Hint);
        // The later of two options wins, and a hint may undo either. We do not keep their order.
        let levels = LEVELS.iter().enumerate().map(|(field, name)| {
            let in_list = together.map(|list| list.split_str(":").nth(field).map_or(1, number));
            let stated = component.value(*name).map(number).into_iter().chain(in_list);
            let least = stated.clone().min().filter(|_| hint.is_none());
            (least.unwrap_or(1), stated.max().unwrap_or(1))
        });
        let levels: Vec<(u64, u64)> = levels.collect();
        let product = levels.iter().fold((1_u64, 1_u64), |so_far, level| {
            (so_far.0.saturating_mul(level.0), so_far.1.saturating_mul(level.1))
        });
        let has = |&name: &Opt| component.given(name).is_some();
        let hints_one_thread =
            hint.is_some_and(|hint| hint.contains_str("nomulti") || hint.contains_str("_bound"));
        let limits_threads = hints_one_thread || together.is_some();
        Self {
            least_sockets: levels.first().map_or(1, |sockets| sockets.0),
            product: (limits_threads || LEVELS.iter().any(has)).then_some(product),
            may_skip_threads: limits_threads
                || [Opt::ThreadsPerCore, Opt::NtasksPerCore].iter().any(has),
        }
    }
}
