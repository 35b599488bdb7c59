//! Works out words that make a finding go.

use bstr::{BString, ByteSlice};

use super::job::{Job, amount_in};
use crate::findings::Fix;
use crate::request::{Amounts, Origin, Quantity, Setting};
use crate::site::Amount;
use crate::slurm::families;
use crate::slurm::values::{gres, leading_number, size};

const GPU_OPTIONS: [&str; 6] =
    ["gpus", "gres", "gpus-per-node", "gpus-per-task", "tres-per-task", "gpus-per-socket"];

pub fn removal(setting: &Setting) -> Option<Fix> {
    match &setting.origin {
        Origin::Environment(variable) => Some(Fix::Unset(variable.clone())),
        Origin::CommandLine(_) | Origin::Script(_) => {
            Some(Fix::Remove(format!("--{}", setting.name).into()))
        }
        Origin::Site(_) => None,
    }
}

/// Replaces the user's own value, or adds one where they gave none.
pub fn setting_to(job: &Job<'_>, name: &str, value: impl AsRef<[u8]>) -> Fix {
    let word = [b"--", name.as_bytes(), b"=", value.as_ref()].concat().into();
    match job.options.get(name).map(|setting| &setting.origin) {
        None | Some(Origin::Site(_)) => Fix::Add(word),
        Some(_) => Fix::Use(word),
    }
}

/// A second `--gres` would replace the first, so its other entries are kept.
pub fn one_gpu(job: &Job<'_>) -> Fix {
    let zeroed = ["gpus", "gpus-per-node", "gpus-per-task"]
        .into_iter()
        .find(|name| job.options.get(name).is_some());
    match zeroed {
        Some(name) => setting_to(job, name, "1"),
        None => setting_to(
            job,
            "gres",
            with_gpu_entry(job.options.value("gres").unwrap_or_default(), b"gpu:1"),
        ),
    }
}

pub fn gpu_type(job: &Job<'_>, setting: &Setting, wrong: &[u8], right: &str) -> Fix {
    let is_list = ["gres", "tres-per-task"].contains(&setting.name.as_ref());
    let entries = setting.text().split_str(",").map(|entry| {
        // In `gpu:gpu:1` it is the second that is the type.
        let name_length =
            if is_list { entry.find("gpu:").map_or(entry.len(), |at| at + 4) } else { 0 };
        let (name, rest) = entry.split_at_checked(name_length).unwrap_or((entry, &[]));
        match rest.strip_prefix(wrong).filter(|count| matches!(count, [] | [b':' | b'=', ..])) {
            Some(count) => [name, right.as_bytes(), count].concat(),
            None => entry.to_vec(),
        }
    });
    setting_to(job, &setting.name, bstr::join(",", entries))
}

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(u64),
    AtLeast(u64),
}

impl Goal {
    /// An uneven split is judged by its fullest part against a maximum, and by its emptiest against a minimum.
    pub fn measure(self, amounts: &Amounts, amount: Amount) -> Quantity {
        let (total, parts) = match amount {
            Amount::GpusPerNode => (amounts.gpus, amounts.nodes),
            Amount::CpusPerNode => (amounts.cpus, amounts.nodes),
            Amount::CpusPerGpu => (amounts.cpus, amounts.gpus),
            _ => (Quantity::Unknown, Quantity::Unknown),
        };
        match (self, amount_in(amounts, amount), total, parts) {
            (Self::AtLeast(_), Quantity::Is(fullest), Quantity::Is(total), Quantity::Is(parts)) => {
                Quantity::Is(total.checked_div(parts).unwrap_or(fullest))
            }
            (_, quantity, ..) => quantity,
        }
    }
}

pub struct Resize<'j> {
    /// The option that the amount depends on most.
    pub culprit: Option<&'j Setting>,
    pub fix: Option<Fix>,
}

/// Finds one option whose value can bring the amount within the goal, and the value that changes least.
pub fn resize<'j>(job: &'j Job<'_>, amount: Amount, goal: Goal) -> Resize<'j> {
    let levers = levers(job, amount);
    if let Some((culprit, value)) =
        levers.iter().find_map(|lever| Some((*lever, best_value(job, lever, amount, goal)?)))
    {
        return Resize { culprit: Some(culprit), fix: Some(setting_to(job, &culprit.name, value)) };
    }
    let missing = match amount {
        Amount::Nodes => Some("nodes"),
        Amount::Cpus | Amount::CpusPerNode | Amount::CpusPerGpu => Some("cpus-per-task"),
        _ => None,
    };
    let addition = |name: &'static str| {
        Some(setting_to(job, name, best_value(job, &Setting::added(name, None, ""), amount, goal)?))
    };
    Resize { culprit: levers.first().copied(), fix: missing.and_then(addition) }
}

/// The job's options that bear on the amount, most direct first.
pub fn levers<'j>(job: &'j Job<'_>, amount: Amount) -> Vec<&'j Setting> {
    const TASKS: [&str; 3] = ["ntasks-per-node", "ntasks", "nodes"];
    let names: Vec<&str> = match amount {
        Amount::Gpus | Amount::GpusPerNode => {
            [&GPU_OPTIONS[..], &TASKS, &["ntasks-per-gpu"]].concat()
        }
        Amount::Nodes => vec!["nodes", "ntasks", "gpus", "nodelist"],
        Amount::Cpus | Amount::CpusPerNode | Amount::CpusPerGpu => {
            [&["cpus-per-gpu", "cpus-per-task", "ntasks-per-gpu"][..], &TASKS].concat()
        }
        Amount::MemPerNode | Amount::MemPerGpu => families::MEMORY.to_vec(),
        Amount::ArraySize => vec!["array"],
    };
    let bears = |setting: &&Setting| {
        !GPU_OPTIONS.contains(&setting.name.as_ref()) || setting.asks_for_gpus()
    };
    names.into_iter().filter_map(|name| job.options.given(name)).filter(bears).collect()
}

/// A binary search, whose answer has been tried on the job itself.
fn best_value(job: &Job<'_>, lever: &Setting, amount: Amount, goal: Goal) -> Option<BString> {
    let reaches = |number: u64| {
        let changed = job.options.with(lever.with_value(respelt(lever, number)?));
        let result = goal.measure(&Amounts::of(&changed), amount).least()?;
        Some(match goal {
            Goal::AtMost(limit) => result <= limit,
            Goal::AtLeast(limit) => result >= limit,
        })
    };
    const BEYOND: u64 = 1 << 24;
    let (mut good, mut bad) = match goal {
        Goal::AtMost(_) => (1, BEYOND),
        Goal::AtLeast(_) => (BEYOND, 0),
    };
    reaches(good).filter(|&reached| reached)?;
    while good.abs_diff(bad) > 1 {
        let middle = good.midpoint(bad);
        *(if reaches(middle)? { &mut good } else { &mut bad }) = middle;
    }
    respelt(lever, good)
}

/// The option's value with `number` as its count, keeping a GPU type and other resources.
fn respelt(setting: &Setting, number: u64) -> Option<BString> {
    let kind = setting
        .gpus()
        .counts
        .into_keys()
        .flatten()
        .next()
        .map(|kind| format!("{kind}:"))
        .unwrap_or_default();
    Some(match setting.name.as_ref() {
        "nodelist" => return None,
        "gres" => with_gpu_entry(setting.text(), format!("gpu:{kind}{number}").as_bytes()),
        "tres-per-task" => {
            with_gpu_entry(setting.text(), format!("gres/gpu:{kind}{number}").as_bytes())
        }
        "array" => {
            let first = leading_number(setting.text()).map_or(1, |(first, _)| first);
            let throttle = setting
                .text()
                .find("%")
                .and_then(|at| setting.text().get(at..))
                .unwrap_or_default();
            format!("{first}-{}{}", first.saturating_add(number - 1), throttle.as_bstr()).into()
        }
        name if families::MEMORY.contains(&name) => size::spell(number).into(),
        _ => format!("{kind}{number}").into(),
    })
}

fn with_gpu_entry(list: &[u8], gpu: &[u8]) -> BString {
    let is_other = |entry: &&[u8]| {
        let name = gres::without_prefix(entry)
            .split(|byte| b":=".contains(byte))
            .next()
            .unwrap_or_default();
        !(name.is_empty()
            || name.eq_ignore_ascii_case(b"gpu")
            || name.eq_ignore_ascii_case(b"none"))
    };
    bstr::join(",", list.split_str(",").filter(is_other).chain([gpu])).into()
}
