//! Whatever a profile adds, Slurm still reads each of the user's options as it would have without it.

use std::fs;

use serde_json::Value;

use super::bench::{Bench, Verdict, check_property};
use super::cases::Case;
use super::same_reading::meets_a_fault_of_slurm;
use super::site_defaults::{self, Choice, THEMES};

#[test]
fn generated_requests_keep_their_meaning_under_any_defaults() {
    let settable = site_defaults::settable();
    check_property("", |bench, case, dice| {
        let text = format!("{:?} {}", case.args, case.script);
        let is_near =
            |theme: &&str| theme.split(' ').any(|name| text.contains(&format!("--{name}")));
        let near: Vec<_> = THEMES.into_iter().filter(is_near).collect();
        let theme = dice.pick(if near.is_empty() { &THEMES } else { &near[..] });
        let defaults = site_defaults::draw(&settable, theme, dice);
        // srun takes `--wait-for-children` only at a site that tracks processes by cgroup.
        let conf = fs::read_to_string(bench.folder().join("slurm.conf")).unwrap();
        if conf.contains("proctrack/linuxproc") {
            bench.write("slurm.conf", &conf.replace("proctrack/linuxproc", "proctrack/cgroup"));
        }
        let states_release = dice.one_in(2);
        let route = dice.choice("|cluster = 'nosuch'\n");
        fewest_to_blame(defaults, |defaults| {
            bench.site(&(site_defaults::site(defaults, states_release) + route));
            compare(bench, "p", case)
        })
    });
}

/// Judges the defaults. A difference is then named after the fewest of them that still cause one.
pub fn fewest_to_blame(mut defaults: Vec<Choice>, judge: impl Fn(&[Choice]) -> Verdict) -> Verdict {
    let mut verdict = judge(&defaults);
    if !matches!(verdict, Verdict::Differs(..)) {
        return verdict;
    }
    for size in [8, 3, 1] {
        for start in (0..defaults.len()).step_by(size).rev() {
            let mut fewer = defaults.clone();
            fewer.drain(start..defaults.len().min(start + size));
            if let found @ Verdict::Differs(..) = judge(&fewer) {
                (defaults, verdict) = (fewer, found);
            }
        }
    }
    let Verdict::Differs(what, how) = verdict else { unreachable!() };
    let names: Vec<_> = defaults.iter().map(|(name, _)| *name).collect();
    Verdict::Differs(format!("{names:?} {what}"), format!("{how}, with {defaults:?}"))
}

/// The call that the plan hands to Slurm. `None` if the job is rejected.
pub fn wrapped(plan: &Value, case: &Case) -> Option<Case> {
    let mut wrapped = case.clone();
    let words = &plan["argv"].as_array()?[1..];
    wrapped.args = words.iter().map(|word| word.as_str().unwrap().into()).collect();
    for (name, value) in plan["env"].as_object().unwrap() {
        wrapped.env.retain(|(other, _)| other != name);
        wrapped.env.extend(value.as_str().map(|value| (name.clone(), value.into())));
    }
    Some(wrapped)
}

pub fn compare(bench: &Bench, profile: &str, case: &Case) -> Verdict {
    let Ok(before) = bench.slurm(case) else { return Verdict::Refused };
    if meets_a_fault_of_slurm(case, before.len(), &before) {
        return Verdict::Refused;
    }
    let plan = bench.plan(profile, case);
    let differs = |what: &str, how: String| Verdict::Differs(what.into(), how);
    let Some(wrapped) = wrapped(&plan, case) else {
        return match plan["findings"][0]["id"].as_str().unwrap() {
            "cluster-conflict" if case.args.iter().any(|word| word.ends_with("other")) => {
                Verdict::Same
            }
            id => differs("verdict", id.into()),
        };
    };
    if (&wrapped.args, &wrapped.env) == (&case.args, &case.env) {
        return Verdict::Same;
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
            // Slurm copies `--cpus-per-task` and `--gpus-per-task` to the front of this list, where the last entry wins.
            ("tres-per-task", list) => after.get(*name).is_none_or(|now| {
                let is_first_gpu = |entry: &&str| entry.contains("gpu") && !list.contains("gpu");
                let entries: Vec<_> = now.split(',').filter(|entry| !is_first_gpu(entry)).collect();
                !entries.ends_with(&list.split(',').collect::<Vec<_>>())
            }),
            (_, value) => after.get(*name).is_none_or(|now| now != value),
        };
        if let Some(name) = before.keys().find(is_changed) {
            return differs(name, format!("{:?} became {:?}", before[name], after.get(name)));
        }
    }
    Verdict::Same
}
