//! The built-in checks of a job's GPUs and time against its profile and partitions.

use bstr::BString;

use super::call::Call;
use super::job::{Context, Job};
use super::{fixes, gpu_fixes, node_size};
use crate::findings::{Finding, Fix, Id, Source};
use crate::lint;
use crate::request::{Origin, Setting};
use crate::site::{Amount, Partition};
use crate::slurm::Opt;
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::values::{Grammar, time};
use crate::text::{listed, shown};

pub fn findings(job: &Job<'_>) -> Vec<Finding> {
    let policy = job.context.policy;
    let mut findings =
        Vec::from_iter((policy.requires_gpu() && !job.has_gpu()).then(|| gpu_required(job)));

    // The other checks apply only if the site file describes every partition that the job may run in.
    let mut names = job.partitions();
    names.sort_unstable();
    names.dedup();
    let partitions: Option<Vec<&Partition>> =
        names.into_iter().map(|name| policy.partition(name)).collect();
    if let Some(partitions) = partitions.filter(|partitions| !partitions.is_empty()) {
        let type_findings = gpu_types(job, &partitions);
        findings.extend(type_findings.is_empty().then(|| gpu_count(job, &partitions)).flatten());
        findings.extend(type_findings);
        findings.extend(time_limit(job, &partitions));
    }
    findings
}

fn gpu_required(job: &Job<'_>) -> Finding {
    let Context { call, request, profile, policy, .. } = job.context;
    let scope = policy
        .adjustment(Id::GpuRequired)
        .map(|rule| rule.conditions_in_words())
        .unwrap_or_default();
    let message = format!("a job on {} must ask for a GPU{scope}", shown(&profile.name));
    let finding = Finding::new(Id::GpuRequired, message).fix(gpu_fixes::one_gpu(job));
    if let Some(ratio) = job.options.settings().find(|setting| setting.asks_for_gpus()) {
        let reason = format!("with fewer tasks than --{}, Slurm gives the job no GPU", ratio.name);
        return finding.at(request.source(ratio)).aside(reason);
    }
    let of_gpus =
        |setting: &&Setting| matches!(setting.name.grammar(), Grammar::Gres | Grammar::Gpus);
    if let Some(setting) = job.options.settings().find(of_gpus) {
        return match job.options.overridden(setting.name).filter(|earlier| earlier.asks_for_gpus())
        {
            Some(earlier) => finding
                .at(request.source(setting))
                .aside(format!("this replaces the earlier {}", shown(earlier.word()))),
            None => finding.at(request.source(setting)),
        };
    }
    if let Some((script, words)) = call.line.plain_words().next().zip(gpus_after_the_script(call)) {
        let finding = finding
            .at(Source::Arguments([std::slice::from_ref(script), words].concat()))
            .aside("what follows the script's name is the script's own");
        return match words {
            [word] => finding.fix(Fix::MoveBefore { word: word.clone(), other: script.clone() }),
            _ => finding,
        };
    }
    match request.script.as_ref().and_then(|script| lint::unread_gpu_request(script, call.table)) {
        Some(unread) => finding.at(unread.source).fix(unread.fix).aside(unread.reason),
        None => finding,
    }
}

fn gpus_after_the_script<'c>(call: &'c Call<'_>) -> Option<&'c [BString]> {
    let arguments = call.line.script_arguments();
    Getopt::new(call.table, arguments, 0).find_map(|token| match token {
        Token::Option { spec, value, words }
            if Setting::added(spec.name, value.map(BString::from), "").asks_for_gpus() =>
        {
            arguments.get(words)
        }
        _ => None,
    })
}

fn gpu_types(job: &Job<'_>, partitions: &[&Partition]) -> Vec<Finding> {
    let policy = job.context.policy;
    let asked = &job.amounts.gpu_types;
    let has_all =
        |partition: &Partition| asked.iter().all(|name| partition.gpus_of_type(name).is_some());
    if partitions.iter().any(|partition| partition.gpu_types().is_none() || has_all(partition)) {
        return Vec::new();
    }

    let exists = |name: &[u8]| {
        policy.partitions.iter().any(|partition| partition.gpus_of_type(name).is_some())
    };
    let unknown: Vec<Finding> = asked
        .iter()
        .filter(|name| !exists(name))
        .take(5)
        .map(|name| unknown_type(job, name))
        .collect();
    if !unknown.is_empty() {
        return unknown;
    }

    let with_types = partitions_where(job, has_all);
    let kinds = if asked.len() == 1 { listed(asked) } else { format!("mix of {}", listed(asked)) };
    let message = format!("{} no {kinds} GPUs", partitions_have(partitions));
    let culprit =
        job.options.given(Opt::Partition).or_else(|| option_naming_type(job, asked.first()?));
    let finding = Finding::new(Id::GpuTypePartition, message)
        .at(culprit.map(|setting| job.context.request.source(setting)));
    vec![match with_types.first() {
        Some(first) => finding
            .fix(fixes::setting_to(job, Opt::Partition, first))
            .aside(format!("they are in {}", listed(&with_types))),
        None => finding.aside("no partition has all of these types"),
    }]
}

fn unknown_type(job: &Job<'_>, name: &[u8]) -> Finding {
    let Context { request, profile, policy, .. } = job.context;
    let message = format!("{} has no GPU type \"{}\"", shown(&profile.name), shown(name));
    let finding = Finding::new(Id::UnknownGpuType, message);
    let Some(setting) = option_naming_type(job, name) else {
        return finding;
    };
    let finding = finding.at(request.source_marking(setting, name));
    let Some(meant) = gpu_fixes::type_meant(job, name) else {
        return finding.fix(fixes::removal(setting)).aside("it has no GPUs at all");
    };
    // `--gpus=gpu:2` and `--gres=gpu:$N` were not meant to name a type.
    let meant = Some(meant).filter(|_| name != b"gpu" && !name.starts_with(b"$"));
    let known = listed(gpu_fixes::types_in(&policy.partitions));
    finding
        .fix(gpu_fixes::with_type(job, setting, name, meant))
        .aside(format!("types here: {known}"))
}

fn option_naming_type<'j>(job: &'j Job<'_>, name: &[u8]) -> Option<&'j Setting> {
    job.options.settings().find(|setting| setting.gpus().counts.contains_key(&Some(name.into())))
}

fn gpu_count(job: &Job<'_>, partitions: &[&Partition]) -> Option<Finding> {
    let asked = &job.amounts.gpu_types;
    // One node may have all the types that a job names. A job that names none gets GPUs of one type.
    let capacity = |partition: &Partition| {
        let counts = node_size::gpu_counts(job, partition)?.into_iter();
        Some(counts.fold(0, if asked.is_empty() { u64::max } else { u64::saturating_add }))
    };
    let needed = job.amounts.gpus_per_node.least()?;
    let most = highest_limit(partitions, capacity)?;
    if needed <= most {
        return None;
    }

    let roomier = partitions_where(job, |partition| capacity(partition) >= Some(needed));
    let change = fixes::resize(job, Amount::GpusPerNode, fixes::Goal::AtMost(most));
    let source = change.culprit.map(|setting| job.context.request.source(setting));
    if most == 0 {
        let fix = roomier.first().map(|name| fixes::setting_to(job, Opt::Partition, name));
        return Some(
            Finding::new(Id::GpuCount, format!("{} no GPUs", partitions_have(partitions)))
                .at(source)
                .fix(fix),
        );
    }
    // Slurm reads the 3080 of `gpu:3080` as a count, though the user may have meant a type.
    let number = needed.to_string();
    let as_type = gpu_fixes::type_resembling(
        number.as_bytes(),
        &gpu_fixes::types_in(&job.context.policy.partitions),
    )
    .filter(|_| asked.is_empty());
    let retyped = change
        .culprit
        .zip(as_type)
        .filter(|(setting, _)| setting.gpus().total() == Some(needed))
        .map(|(setting, name)| gpu_fixes::with_type(job, setting, number.as_bytes(), Some(name)));
    let kind = if asked.is_empty() { String::new() } else { listed(asked) + " " };
    let message = format!(
        "the job needs {needed} {kind}GPUs on one node, but {} at most {most} per node",
        partitions_have(partitions)
    );
    let finding = Finding::new(Id::GpuCount, message).at(source).fix(retyped.or(change.fix));
    Some(if roomier.is_empty() {
        finding
    } else {
        finding.aside(format!("or go where they fit: {}", listed(roomier)))
    })
}

fn time_limit(job: &Job<'_>, partitions: &[&Partition]) -> Option<Finding> {
    // With --time-min, Slurm shortens the job to what the partition allows.
    let setting = job.options.given(Opt::TimeMin).or(job.options.given(Opt::Time))?;
    let minutes = time::minutes(setting.text())?;
    let limit = highest_limit(partitions, |partition| partition.max_time)?;
    if minutes <= limit {
        return None;
    }
    let whose = if matches!(setting.origin, Origin::Site(_)) { "the default " } else { "" };
    let message = format!(
        "{whose}--{} is {}, but {} a limit of {}",
        setting.name,
        time::spell(minutes),
        partitions_have(partitions),
        time::spell(limit)
    );
    let fix = fixes::setting_to(
        job,
        setting.name,
        time::spell(fixes::lowest_maximum(job, setting.name, limit)),
    );
    let finding =
        Finding::new(Id::TimeLimit, message).at(job.context.request.source(setting)).fix(fix);
    let longer = partitions_where(job, |partition| partition.max_time >= Some(minutes));
    Some(if longer.is_empty() {
        finding
    } else {
        finding.aside(format!("or go where it fits: {}", listed(longer)))
    })
}

/// A job needs room in only one of its partitions. `None` if the limit of any of them is not known.
fn highest_limit(
    partitions: &[&Partition],
    limit: impl Fn(&Partition) -> Option<u64>,
) -> Option<u64> {
    partitions.iter().try_fold(0, |highest, partition| Some(limit(partition)?.max(highest)))
}

/// The names of the profile's partitions that pass the test.
fn partitions_where<'j>(job: &Job<'j>, test: impl Fn(&Partition) -> bool) -> Vec<&'j str> {
    let passing = job.context.policy.partitions.iter().filter(|partition| test(partition));
    passing.map(|partition| partition.name.as_str()).collect()
}

/// "partition a has", or "partitions a, b have".
fn partitions_have(partitions: &[&Partition]) -> String {
    let names = listed(partitions.iter().map(|partition| &partition.name));
    if partitions.len() == 1 {
        format!("partition {names} has")
    } else {
        format!("partitions {names} have")
    }
}
