//! Chooses the defaults: only where the user is silent, and only those that every component would get alike.

use std::collections::BTreeSet;

use bstr::BString;

use super::conditions::{Holds, holds};
use super::job::{Context, Job};
use crate::environment;
use crate::failure::Failure;
use crate::request::{Component, Setting};
use crate::site::{Partition, Policy, Preset, Rule};
use crate::slurm::command::Command;
use crate::slurm::families;
use crate::slurm::values::time;
use crate::text::{listed, shown};

const PROFILE_DEFAULT: &str = "the profile's default";

/// In the order in which they go on the command line.
pub fn defaults(context: Context<'_>) -> Result<Vec<Setting>, Failure> {
    let added = assuming(context, None)?;
    let Policy { defaults, rules, .. } = context.policy;
    let presets = || {
        let of_rules = rules
            .iter()
            .flat_map(|rule| rule.defaults.iter().map(move |preset| (preset, Some(rule))));
        defaults.iter().map(|preset| (preset, None)).chain(of_rules)
    };
    let picks = |own: &&Setting| {
        presets().any(|(preset, rule)| {
            preset.name == own.name
                && type_picks_partition(preset, rule)
                && as_setting(preset, "").value == own.value
        })
    };
    match added.iter().filter(|setting| setting.gpus().has_type()).find(picks) {
        Some(typed) => {
            let types: Vec<BString> = typed.gpus().counts.into_keys().flatten().collect();
            assuming(context, Some(&types))
        }
        None => Ok(added),
    }
}

/// A GPU type that the site adds picks the partition as the user's would, unless its rule tests the partition.
pub fn type_picks_partition(preset: &Preset, rule: Option<&Rule>) -> bool {
    as_setting(preset, "").gpus().has_type() && !rule.is_some_and(Rule::tests_partition)
}

/// The defaults, with the partition chosen for `types` if given, and else for the user's.
fn assuming(context: Context<'_>, types: Option<&[BString]>) -> Result<Vec<Setting>, Failure> {
    let jobs = |added: &[Setting]| -> Vec<Job<'_>> {
        context.request.components.iter().map(|asked| Job::new(context, asked, added)).collect()
    };
    let partitions: Result<Vec<Vec<Setting>>, _> = jobs(&[])
        .iter()
        .map(|job| partition(job, types.unwrap_or(&job.amounts.gpu_types)).map(Vec::from_iter))
        .collect();
    let mut added = alike(partitions?);

    let offers: Vec<Vec<Setting>> = jobs(&added).iter().map(offered).collect::<Result<_, _>>()?;
    // GPUs first, as the per-GPU defaults depend on whether the job has any in the end.
    for gpu_round in [true, false] {
        let taken = jobs(&added).into_iter().zip(&offers).map(|(job, offers)| {
            let fits = |offer: &&Setting| {
                is_of_gpu_family(offer) == gpu_round
                    && (job.has_gpu() || !families::PER_GPU.contains(&offer.name.as_ref()))
            };
            first_of_each_family(offers.iter().filter(fits), &job.options)
        });
        added.extend(alike(taken.collect()));
    }
    let order = offers.first().map(Vec::as_slice).unwrap_or_default();
    added.sort_by_key(|setting| order.iter().position(|offer| offer == setting));
    raise_time_to_time_min(&mut added, &context.request.components);
    Ok(added)
}

/// Slurm refuses a `--time` below `--time-min`, and with no `--time` the job would escape the site's limits.
fn raise_time_to_time_min(added: &mut [Setting], components: &[Component]) {
    let of_users = components.iter().filter_map(|asked| asked.given("time-min"));
    let minimums = of_users.chain(added.iter().filter(|setting| setting.name == "time-min"));
    if let Some(minutes) = minimums.filter_map(|setting| time::minutes(setting.text())).max()
        && let Some(default) = added.iter_mut().find(|setting| setting.name == "time")
        && time::minutes(default.text()).is_some_and(|default| default < minutes)
    {
        let reason = "the default time, raised to --time-min";
        *default = Setting::added("time", Some(time::spell(minutes).into()), reason);
    }
}

/// An added word reaches later components too, by carrying or as the last stretch, so it must suit them all.
fn alike(per_component: Vec<Vec<Setting>>) -> Vec<Setting> {
    let mut components = per_component.into_iter();
    let mut common = components.next().unwrap_or_default();
    for other in components {
        common.retain(|setting| {
            other
                .iter()
                .any(|theirs| (&theirs.name, &theirs.value) == (&setting.name, &setting.value))
        });
    }
    common
}

fn partition(job: &Job<'_>, types: &[BString]) -> Result<Option<Setting>, Failure> {
    // A reservation brings its own partition, and Slurm refuses any other.
    if job.options.get("partition").is_some() || job.options.given("reservation").is_some() {
        return Ok(None);
    }
    let policy = job.context.policy;
    for rule in &policy.rules {
        if let Some(preset) = rule.defaults.iter().find(|preset| preset.name == "partition")
            && holds(rule, job)? == Holds::ForAll
        {
            return Ok(Some(as_setting(preset, format!("rule {}", shown(&rule.id)))));
        }
    }

    let has_types =
        |partition: &&Partition| types.iter().all(|name| partition.gpus_of_type(name).is_some());
    let usual = policy
        .default_partition()
        .or(policy.marked_partition().map(|partition| partition.name.as_str()));
    let usual_will_do = usual
        .unwrap_or_default()
        .split(',')
        .any(|name| policy.partition(name.as_bytes()).filter(has_types).is_some());
    let named = |name: &str, reason: String| Setting::added("partition", Some(name.into()), reason);
    Ok(
        match policy
            .partitions
            .iter()
            .find(has_types)
            .filter(|_| !types.is_empty() && !usual_will_do)
        {
            Some(found) => Some(named(&found.name, format!("where {} GPUs are", listed(types)))),
            None => policy.default_partition().map(|name| named(name, PROFILE_DEFAULT.into())),
        },
    )
}

/// Every default that this component could get, strongest first.
fn offered(job: &Job<'_>) -> Result<Vec<Setting>, Failure> {
    let Context { call, request, policy, .. } = job.context;
    // srun with NONE has no PATH, workflow tools need their environment, and `#PBS -V` asks for it.
    let takes_export = request.command == Command::Sbatch
        && call.env.non_empty(environment::WITH).is_none_or(|value| value == "0")
        && !request.script.as_ref().is_some_and(|script| script.foreign.exports_all);
    let is_usable = |preset: &&Preset| match preset.name.as_ref() {
        "partition" => false,
        "export" | "export-file" => takes_export,
        // A variable that cleared the option, such as SBATCH_OVERCOMMIT=0, is not silence.
        name => {
            let rows = call.table.rows(name.as_bytes()).iter();
            call.table.exactly(name.as_bytes()).is_some()
                && rows.flat_map(|row| row.variables).all(|name| call.env.get(name).is_none())
        }
    };

    let mut offers = Vec::new();
    for rule in
        policy.rules.iter().filter(|rule| rule.defaults.iter().any(|preset| is_usable(&preset)))
    {
        if holds(rule, job)? == Holds::ForAll {
            offers.extend(
                rule.defaults
                    .iter()
                    .filter(is_usable)
                    .map(|preset| as_setting(preset, format!("rule {}", shown(&rule.id)))),
            );
        }
    }
    offers.extend(
        policy.defaults.iter().filter(is_usable).map(|preset| as_setting(preset, PROFILE_DEFAULT)),
    );
    offers.retain(|offer| {
        !job.options.clashes_with(offer)
            && !request.is_misread_with(offer, &call.line, call.env, call.machine)
    });
    Ok(offers)
}

fn first_of_each_family<'s>(
    offers: impl Iterator<Item = &'s Setting>,
    options: &'s Component,
) -> Vec<Setting> {
    let mut present: BTreeSet<&str> = options.settings().flat_map(members).collect();
    let is_free = |offer: &&'s Setting| {
        let own = members(offer);
        let free =
            !own.iter().any(|member| present.iter().any(|other| families::silences(other, member)));
        if free {
            present.extend(own);
        }
        free
    };
    offers.filter(is_free).cloned().collect()
}

fn members(setting: &Setting) -> Vec<&str> {
    families::members(&setting.name, setting.text())
}

fn is_of_gpu_family(setting: &Setting) -> bool {
    members(setting).iter().any(|member| families::GPU.contains(member))
}

pub fn as_setting(preset: &Preset, reason: impl Into<String>) -> Setting {
    Setting::added(preset.name.clone(), preset.value.as_deref().map(BString::from), reason)
}
