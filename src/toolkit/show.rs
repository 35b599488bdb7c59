//! `slurmwrap show`

use super::context::Context;
use crate::findings::{Id, Severity};
use crate::report::dry_run::columns;
use crate::site::{DefaultOption, Partition, PartitionGpus, Policy, Profile, Rule, Site};
use crate::slurm::Opt;
use crate::slurm::values::time;
use crate::system::console;
use crate::text::{escaped, listed, shown};

/// Show a profile's partitions, defaults and rules, in words for its users
#[derive(clap::Args)]
pub struct Args {
    /// The profile's name
    profile: String,
}

pub fn run(args: &Args, context: &Context<'_>) -> anyhow::Result<u8> {
    let file = context.site_file_or_example()?;
    let site = Site::parse(&file)?;
    let profile = site.profile(args.profile.as_bytes())?;
    let policy = site.policy(&profile)?;

    let partitions: Vec<_> = policy.partitions.iter().map(partition).collect();
    let defaults: Vec<_> = policy.defaults.iter().map(|default| [option(default)]).collect();
    let mut out = introduction(&profile, &policy);
    for (title, body) in [
        ("Partitions", columns(&partitions)),
        ("Added unless you give your own", columns(&defaults)),
        ("Rules", rules(&policy)),
    ] {
        if !body.is_empty() {
            out += &format!("\n{title}\n{body}");
        }
    }
    console::out(&out)?;
    Ok(0)
}

fn introduction(profile: &Profile, policy: &Policy) -> String {
    let name = shown(&profile.name);
    let lines = [
        Some(
            policy
                .description
                .as_ref()
                .map_or(name.clone(), |description| format!("{name}: {}", escaped(description))),
        ),
        Some(format!("Use it as sbatch.{name}, srun.{name}, squeue.{name} and so on.")),
        profile
            .cluster
            .as_ref()
            .map(|cluster| format!("Jobs go to the cluster {}.", shown(cluster))),
        (!profile.hosts.is_empty()).then(|| {
            format!("Plain sbatch and srun mean this profile on {}.", listed(&profile.hosts))
        }),
        policy.only_warns.then(|| {
            "Its limits are not enforced yet: a job that breaks one gets a warning.".into()
        }),
        policy.help.as_ref().map(|help| format!("See {}", escaped(help))),
    ];
    lines.into_iter().flatten().map(|line| line + "\n").collect()
}

fn partition(partition: &Partition) -> [String; 3] {
    let gpus = match &partition.gpus {
        None => String::new(),
        Some(PartitionGpus::Untyped(count)) => format!("GPUs per node: {count}"),
        Some(PartitionGpus::Typed(types)) if types.is_empty() => "no GPUs".into(),
        Some(PartitionGpus::Typed(types)) => format!(
            "GPUs per node: {}",
            listed(types.iter().map(|(name, count)| format!("{count} {name}")))
        ),
    };
    let name = shown(&partition.name) + if partition.is_default { " (default)" } else { "" };
    [
        name,
        partition
            .max_time
            .map(|minutes| format!("up to {}", time::spell(minutes)))
            .unwrap_or_default(),
        gpus,
    ]
}

fn option(default: &DefaultOption) -> String {
    let value =
        default.value.as_ref().map(|value| format!("={}", escaped(value))).unwrap_or_default();
    let only = if default.name == Opt::Export { " (sbatch only)" } else { "" };
    format!("--{}{value}{only}", default.name)
}

fn rules(policy: &Policy) -> String {
    let implied = Rule {
        id: Id::GpuRequired.name().into(),
        adjusts: Some(Id::GpuRequired),
        ..Rule::default()
    };
    let rules = policy
        .adjustment(Id::GpuRequired)
        .is_none()
        .then_some(&implied)
        .into_iter()
        .chain(&policy.rules);
    let in_force = |rule: &&Rule| rule.adjusts != Some(Id::GpuRequired) || policy.requires_gpu();
    rules.filter(in_force).map(rule).collect()
}

fn rule(rule: &Rule) -> String {
    let mut lines: Vec<String> = rule
        .defaults
        .iter()
        .map(|default| format!("adds {} unless you give your own", option(default)))
        .collect();
    match rule.adjusts {
        Some(Id::GpuRequired) => lines.push("a GPU is required".into()),
        Some(id) => lines.push(format!("see `slurmwrap explain {}`", id.name())),
        None => {}
    }
    lines.extend(rule.require.iter().map(|fact| format!("{} is required", fact.as_requirement())));
    lines
        .extend(rule.forbid.iter().map(|fact| format!("{} is not allowed", fact.as_requirement())));
    lines.extend(
        rule.allow
            .iter()
            .map(|(fact, patterns)| format!("{fact} must be {}", fact.alternatives(patterns))),
    );
    lines.extend(
        rule.min.iter().map(|(fact, min)| format!("{fact} must be at least {}", fact.spell(*min))),
    );
    lines.extend(
        rule.max.iter().map(|(fact, max)| format!("{fact} may be at most {}", fact.spell(*max))),
    );
    let warns = rule.severity == Some(Severity::Warning);
    lines.extend((rule.deny && !warns).then(|| "the job is rejected".into()));
    lines.extend(rule.message.iter().flat_map(|message| message.trim().lines()).map(escaped));

    let kind = if warns { " (a warning)" } else { "" };
    let scope = rule.conditions_in_words();
    let head = format!(
        "  {}{kind}{}{scope}:\n",
        shown(&rule.id),
        if scope.starts_with(' ') { "," } else { "" }
    );
    head + &lines.iter().map(|line| format!("    {line}\n")).collect::<String>()
}
