//! Whatever a profile adds, Slurm still reads each of the user's options as it would have without it.

use super::bench::{Bench, Verdict, check_property};
use super::cases::Case;
use super::same_reading::meets_a_fault_of_slurm;

/// Between them, the profiles have a default for each member of every family.
pub const SITE: &str = r#"
[profiles.a]
cluster = "nosuch"
[profiles.a.defaults]
partition = "site"
account = "site"
job-name = "site"
gres = "gpu:1"
mem = "7G"
cpus-per-task = 7
time = "7:07:00"
export = "NONE"
exclusive = true
core-spec = 7
hint = "nomultithread"
requeue = true
bell = true
mail-type = "REQUEUE"
switches = "7@77"
nodes = 1
output = "site.out"

[profiles.b.defaults]
qos = "site"
gpus-per-node = 1
mem-per-gpu = "7G"
cpus-per-gpu = 7
gpu-bind = "closest"
time-min = "0:07:00"
export-file = "/dev/null"
oversubscribe = true
thread-spec = 7
threads-per-core = 1
no-requeue = true
no-bell = true
ntasks = 1
constraint = "site"
exact = true
bb = "site"
chdir = "/tmp"

[profiles.c]
cluster = "nosuch"
[profiles.c.defaults]
gpus-per-task = 1
mem-per-cpu = "7M"
ntasks-per-node = 2
ntasks-per-core = 1
extra-node-info = "1:1:1"
nodelist = "site1"
overlap = true
whole = true
cpu-bind = "cores"
nice = 7
no-kill = true
distribution = "cyclic"
mincpus = 7

[profiles.d.defaults]
gpus = 2
nodes = 2
sockets-per-node = 1
cores-per-socket = 1
exclude = "site1"
reservation = "site"
ignore-pbs = true
chdir = "sub"
overcommit = true
[[profiles.d.rules]]
id = "by-partition"
when = { partition = "a100" }
defaults = { time = "0:07:00", mem = "7G", ntasks-per-gpu = 2 }
"#;

#[test]
fn generated_requests_keep_their_meaning_under_any_defaults() {
    check_property(SITE, |bench, case, dice| compare(bench, dice.choice("a|b|c|d"), case));
}

pub fn compare(bench: &Bench, profile: &str, case: &Case) -> Verdict {
    let Ok(before) = bench.slurm(case) else { return Verdict::Refused };
    if meets_a_fault_of_slurm(case, before.len(), &before) {
        return Verdict::Refused;
    }
    let plan = bench.plan(profile, case);
    let differs = |what: &str, how: String| {
        Verdict::Differs(
            format!("{what} under {profile}"),
            format!("{how}, after {}", plan["added"].to_string().replace(['"', ','], " ")),
        )
    };
    let Some(argv) = plan["argv"].as_array() else {
        return match plan["findings"][0]["id"].as_str().unwrap() {
            "cluster-conflict" if case.args.iter().any(|word| word.ends_with("other")) => {
                Verdict::Same
            }
            id => differs("verdict", id.into()),
        };
    };

    let mut wrapped = case.clone();
    wrapped.args = argv[1..].iter().map(|word| word.as_str().unwrap().into()).collect();
    for (name, value) in plan["env"].as_object().unwrap() {
        wrapped.env.retain(|(other, _)| other != name);
        wrapped.env.extend(value.as_str().map(|value| (name.clone(), value.into())));
    }
    let after = match bench.slurm(&wrapped) {
        Ok(after) if after.len() == before.len() => after,
        Ok(after) => {
            return differs("components", format!("{} became {}", before.len(), after.len()));
        }
        Err(refusal) => return differs(&refusal.replace(char::is_numeric, ""), refusal),
    };
    for (before, after) in before.iter().zip(&after) {
        // Slurm goes on naming an option that was undone, and puts the job's folder before a file's name.
        let is_changed = |name: &&String| match (name.as_str(), before[*name].as_str()) {
            ("clusters", _) | (_, "unset" | "(null)" | "-2") => false,
            ("output" | "error" | "input", file)
                if !after.contains_key("chdir") || before.contains_key("chdir") =>
            {
                after.get(*name).is_none_or(|now| now != file)
            }
            ("output" | "error" | "input", file) => after.get(*name).is_none_or(|now| {
                !now.ends_with(file.trim_start_matches(bench.folder().to_str().unwrap()))
            }),
            (_, value) => after.get(*name).is_none_or(|now| now != value),
        };
        if let Some(name) = before.keys().find(is_changed) {
            return differs(name, format!("{:?} became {:?}", before[name], after.get(name)));
        }
    }
    Verdict::Same
}
