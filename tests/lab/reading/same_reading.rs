//! The options in our JSON are the "defined options" that Slurm prints.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde_json::Value;

use super::bench::{Bench, Dump, Verdict, check_property};
use super::cases::Case;
use crate::frontend::release;

pub fn no_policy() -> String {
    format!("release = '{}'\n[profiles.open]\n", release())
}

/// Once it has read the first option, Slurm may change its value to suit one of the others. We show it as written.
const ADJUSTED: [(&str, &str); 7] = [
    ("nodes", "nodelist nodefile ntasks ntasks-per-node"),
    ("nodelist", "nodes ntasks"),
    ("mincpus", "cpus-per-task tres-per-task"),
    ("extra-node-info", "sockets-per-node cores-per-socket threads-per-core"),
    ("sockets-per-node", "extra-node-info hint"),
    ("cores-per-socket", "extra-node-info hint"),
    ("threads-per-core", "extra-node-info"),
];

/// srun prints its own state under these names for every component but the first.
const STEP_OPTIONS: [&str; 2] = ["mpi", "overlap"];

#[test]
fn generated_requests_are_read_as_slurm_reads_them() {
    check_property(&no_policy(), |bench, case, _| compare(bench, case));
}

pub fn compare(bench: &Bench, case: &Case) -> Verdict {
    // Before Slurm's answer, since we must also let through what it refuses.
    let plan = bench.plan("open", case);
    if plan["verdict"] != "run" {
        return Verdict::Differs("verdict".into(), plan["findings"].to_string());
    }
    let Ok(dumps) = bench.slurm(case) else { return Verdict::Refused };
    let components = plan["components"].as_array().unwrap();
    if meets_a_fault_of_slurm(case, components.len(), &dumps) {
        return Verdict::Refused;
    }
    if components.len() != dumps.len() {
        let how = format!("we read {}, Slurm {}", components.len(), dumps.len());
        return Verdict::Differs("components".into(), how);
    }
    for (index, (component, theirs)) in components.iter().zip(&dumps).enumerate() {
        let options = component["options"].as_object().unwrap();
        let names: BTreeSet<_> = options
            .keys()
            .chain(theirs.keys())
            .filter(|name| index == 0 || !STEP_OPTIONS.contains(&name.as_str()))
            .collect();
        if let Some(name) =
            names.into_iter().find(|name| !agree(bench, case, name, component, theirs))
        {
            let (ours, theirs) = (&component["options"][name]["value"], theirs.get(name));
            let how = format!("in component {index} we read {ours}, Slurm {theirs:?}");
            return Verdict::Differs(name.clone(), how);
        }
    }
    Verdict::Same
}

/// In a heterogeneous job, sbatch loses its place in the script once it has put the `--bbf` file's lines there,
/// and salloc's later components get another folder than `--chdir`, at times an empty one.
pub fn meets_a_fault_of_slurm(case: &Case, components: usize, dumps: &[Dump]) -> bool {
    let option = match case.command {
        "sbatch" => "bbf",
        "salloc" => "chdir",
        _ => return false,
    };
    components > 1 && dumps.iter().any(|dump| dump.contains_key(option))
}

fn agree(bench: &Bench, case: &Case, name: &str, component: &Value, dump: &Dump) -> bool {
    let (ours, theirs) = (&component["options"][name]["value"], dump.get(name));
    let has = |name: &str| dump.contains_key(name);
    let is_adjusted = ADJUSTED.iter().any(|(option, by)| *option == name && by.split(' ').any(has));
    match (name, ours, theirs) {
        ("verbose", _, _) => !ours.is_null() && theirs.is_some(),
        // Slurm goes on naming an option that was undone, and shows the value of the one that undid it.
        (_, Value::Null, Some(theirs)) if is_undone(name, theirs, component, dump) => true,
        ("tres-per-task", ..) => per_task(component) == entries(theirs.map_or("", |list| list)),
        // 26.05 empties the option when it asks for no GPU.
        ("gpus-per-task", Value::String(ours), Some(theirs)) if theirs == "(null)" => {
            ["", "0"].contains(&ours.as_str())
        }
        // 24.11 shows this as written, but sends only the first entry, and only if that has a count.
        ("gpus-per-task", Value::String(ours), Some(theirs))
            if release() == "24.11" && (theirs.contains(',') || theirs == "v100") =>
        {
            theirs.split(',').next().filter(|entry| entry.contains(':')).unwrap_or_default() == ours
        }
        // Slurm shows the entries of `--tres-per-task` under these names too.
        ("cpus-per-task", Value::Null, Some(count)) if has("tres-per-task") => {
            entries(&format!("cpu={count}")).is_subset(&per_task(component))
        }
        ("gpus-per-task", _, Some(list)) if has("tres-per-task") && !list.is_empty() => {
            let named = |item: &str| {
                if item.contains('/') || item.starts_with("cpu") {
                    item.into()
                } else {
                    format!("gres/gpu:{item}")
                }
            };
            list.split(',').all(|item| entries(&named(item)).is_subset(&per_task(component)))
        }
        // `--no-requeue` hides an `expedite` that a later `--requeue` would show again.
        ("requeue", Value::String(_), Some(theirs)) if theirs == "no-requeue" => {
            !component["options"]["no-requeue"].is_null()
        }
        // So does SBATCH_NO_REQUEUE=no, though the controller still gets the `expedite`.
        ("requeue", Value::String(ours), Some(theirs)) if theirs == "unset" => ours == "expedite",
        // What srun prints includes whether the step is exclusive, which an earlier value may have settled.
        ("exclusive", Value::String(ours), Some(theirs))
            if case.command == "srun" && ours == "allocation" && theirs == "exclusive" =>
        {
            true
        }
        ("tres-bind", _, Some(theirs)) => is_same_binding(component, theirs),
        // Slurm goes on showing a `--gpu-bind` that a later `--tres-bind` has replaced.
        ("gpu-bind", Value::Null, Some(_)) => !component["options"]["tres-bind"].is_null(),
        // Slurm's own entries: the hosts in the file, and their number.
        ("nodelist", Value::Null, _) if has("nodefile") => true,
        ("nodes", Value::Null, _)
            if case.command == "srun" && (has("nodelist") || has("nodefile")) =>
        {
            true
        }
        // An earlier component's hint leaves a binding behind, which makes even a quiet one a rival.
        ("cpu-bind" | "hint", ..) if hint_meets_later_binding(case, component, dump) => true,
        // What srun prints here is whether the step is exclusive.
        ("overlap", Value::Bool(_) | Value::String(_), Some(_)) if has("exclusive") => true,
        // srun drops it if it does not suit the number of tasks.
        ("ntasks-per-node", Value::String(_), None) if case.command == "srun" => has("ntasks"),
        // Slurm remembers that another component had a rival, and takes that for a variable.
        ("hint", Value::String(_), None) if has_rival_of_hint_elsewhere(case) => {
            component["options"][name]["origin"] == "environment"
        }
        (_, Value::String(_), Some(_)) if is_adjusted => true,
        ("output" | "error" | "input", Value::String(ours), Some(theirs))
            if theirs.ends_with(&format!("/{ours}")) =>
        {
            true
        }
        ("time", Value::String(_), Some(clock)) => component["minutes"] == minutes(clock),
        (_, Value::String(ours), Some(theirs)) if ours == theirs => true,
        (_, Value::Null, _) => theirs.is_none(),
        _ => {
            let folder = bench.folder().to_str().unwrap();
            printed_alone(bench, case.command, name, ours)
                == theirs.map(|text| text.replace(folder, ""))
        }
    }
}

/// The entries of a list of TRES, each spelt in one way.
fn entries(list: &str) -> BTreeSet<(String, u64)> {
    let entries = list.split(',').filter(|entry| !["", "(null)"].contains(entry)).map(|entry| {
        let entry = entry.replace("gres:", "gres/");
        let counted = entry.rsplit_once([':', '=']);
        let counted = counted.and_then(|(name, count)| Some((name.into(), count.parse().ok()?)));
        counted.unwrap_or((entry.clone(), 1))
    });
    entries.filter(|(_, count)| *count > 0).collect()
}

/// Slurm folds `--cpus-per-task` and `--gpus-per-task` into the list that it shows. We show each as written.
fn per_task(component: &Value) -> BTreeSet<(String, u64)> {
    let value = |name: &str| component["options"][name]["value"].as_str();
    let cpus = value("cpus-per-task").map(|count| format!("cpu={count}"));
    let gpus = value("gpus-per-task").filter(|gpus| !gpus.is_empty());
    let gpus = gpus.map(|gpus| format!(",{gpus}").replace(',', ",gres/gpu:"));
    let lists = [value("tres-per-task").map(String::from), cpus, gpus];
    lists.iter().flatten().flat_map(|list| entries(list)).collect()
}

/// Slurm keeps `--gpu-bind` in `--tres-bind`, and adds a binding of its own for what is asked for per task.
fn is_same_binding(component: &Value, theirs: &str) -> bool {
    let value = |name: &str| component["options"][name]["value"].as_str();
    let gpu_binding = value("gpu-bind").map(|binding| format!("gres/gpu:{binding}"));
    let ours = gpu_binding.or(value("tres-bind").map(String::from));
    let written: Vec<_> = theirs.split('+').filter(|part| !part.contains(":per_task:")).collect();
    ours.unwrap_or_default() == written.join("+")
}

fn has_rival_of_hint_elsewhere(case: &Case) -> bool {
    let starts =
        ["-B", "-HB", "-OB", "-HOB", "--ext", "--ntasks-per-c", "--threads", "--cpu-b", "--cpu_"];
    let is_rival = |word: &String| starts.iter().any(|start| word.starts_with(start));
    case.args.contains(&":".into())
        && (case.args.iter().any(is_rival)
            || case.env.iter().any(|(name, _)| name.contains("_GROUP_")))
}

fn hint_meets_later_binding(case: &Case, component: &Value, dump: &Dump) -> bool {
    case.args.contains(&":".into())
        && !component["options"]["hint"].is_null()
        && dump.get("cpu-bind").is_some_and(|bind| bind == "quiet" || bind == "verbose")
}

fn is_undone(name: &str, theirs: &str, component: &Value, dump: &Dump) -> bool {
    let pairs = [["requeue", "no-requeue"], ["bell", "no-bell"], ["exclusive", "oversubscribe"]];
    let is_in_force = |other: &&str| {
        !component["options"][other].is_null()
            && dump.get(*other).is_some_and(|value| value == theirs)
    };
    ["unset", "(null)", "-2", "bell-after-delay"].contains(&theirs)
        || pairs.iter().any(|pair| pair.contains(&name) && pair.iter().any(is_in_force))
}

/// Slurm prints values in its own spelling, such as `2G` for `2048`. So it is asked to spell ours.
fn printed_alone(
    bench: &Bench,
    command: &'static str,
    name: &str,
    value: &Value,
) -> Option<String> {
    static KNOWN: Mutex<BTreeMap<(&str, String), Option<String>>> = Mutex::new(BTreeMap::new());
    let word = value.as_str().map_or(format!("--{name}"), |value| format!("--{name}={value}"));
    let word = word.replace("switches=@", "switches=1@");
    let key = (command, word.clone());
    if let Some(known) = KNOWN.lock().unwrap().get(&key) {
        return known.clone();
    }
    let mut case = Case::of(command, "");
    case.args.push(word);
    // Only a job that manages its own steps may reserve ports.
    case.args.extend((name == "resv-ports" && command != "srun").then(|| "--stepmgr".into()));
    case.args.extend((command != "sbatch").then(|| "true".into()));
    let printed = match bench.slurm(&case) {
        Ok(mut dumps) => dumps[0].remove(name),
        Err(refusal) => Some(refusal),
    };
    let printed = printed.map(|text| text.replace(bench.folder().to_str().unwrap(), ""));
    KNOWN.lock().unwrap().insert(key, printed.clone());
    printed
}

/// Of `[D-]HH:MM:SS` or `UNLIMITED`.
fn minutes(clock: &str) -> i64 {
    let fields = clock.rsplit(['-', ':']).map(str::parse::<i64>);
    fields
        .zip([0, 1, 60, 1440])
        .map(|(field, weight)| field.map_or(-1, |field| field * weight))
        .sum()
}
