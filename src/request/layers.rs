//! Lays the script, the environment and the command line over each other, weakest first.

use bstr::BString;

use super::command_line::CommandLine;
use super::component::{Component, Origin, Setting};
use super::script::Script;
use crate::environment::Environment;
use crate::slurm::command::Command;
use crate::slurm::directives::Directive;
use crate::slurm::foreign::Translated;
use crate::slurm::options::{Argument, OptionSpec, Table};
use crate::slurm::{families, values, variables};

pub fn merge(
    line: &CommandLine,
    env: &Environment,
    table: Table<'_>,
    script: Option<&Script>,
    count: usize,
) -> Vec<Component> {
    let mut component = Component::default();
    if line.command == Command::Sbatch && line.stretches.len() > 1 {
        // sbatch first applies its whole command line, so what carries reaches the first component from later ones.
        line.settings().for_each(|setting| component.set(setting.clone()));
    }
    (0..count)
        .map(|index| {
            component.retain(|setting| {
                table.exactly(setting.name.as_bytes()).is_some_and(|spec| spec.kept)
            });
            if let Some(script) = script {
                apply_script(&mut component, script, index);
            }
            table
                .iter()
                .for_each(|spec| apply_variables(&mut component, spec, line.command, env, index));
            // When the script has more sections than the command line has stretches, the last one serves them all.
            if let Some(stretch) = line.stretches.get(index).or(line.stretches.last()) {
                stretch.settings.iter().for_each(|setting| component.set(setting.clone()));
            }
            drop_outranked_variables(&mut component);
            component.clone()
        })
        .collect()
}

fn apply_script(component: &mut Component, script: &Script, index: usize) {
    let setting = |directive: &Directive| Setting {
        name: directive.name.clone(),
        value: directive.value.clone(),
        origin: Origin::Script(directive.place.clone()),
    };
    for directive in script.directives.sections.get(index).into_iter().flatten() {
        component.set(setting(directive));
    }
    for Translated { directive, merge } in script.foreign.options.values() {
        let mut translated = setting(directive);
        if let (Some(earlier), Some(new)) = (component.value(&directive.name), &directive.value) {
            let mut merged = earlier.into();
            merge.apply(&mut merged, new);
            translated.value = Some(merged);
        }
        component.set(translated);
    }
}

fn apply_variables(
    component: &mut Component,
    spec: &OptionSpec,
    command: Command,
    env: &Environment,
    index: usize,
) {
    for variable in spec.variables {
        apply_variable(component, spec, command, env, variable);
        if command == Command::Srun && *variable != variables::JOB_ID {
            for suffix in variables::COMPONENT_SUFFIXES {
                apply_variable(
                    component,
                    spec,
                    command,
                    env,
                    &format!("{variable}{suffix}{index}"),
                );
            }
        }
    }
}

/// A variable counts as soon as it exists: an empty SBATCH_PARTITION wipes out the script's partition.
fn apply_variable(
    component: &mut Component,
    spec: &OptionSpec,
    command: Command,
    env: &Environment,
    variable: &str,
) {
    let Some(text) = env.get(variable) else {
        return;
    };
    let value: Option<BString> = match spec.argument {
        Argument::Required => Some(text.clone()),
        Argument::Optional => Some(text.clone()).filter(|text| !text.is_empty()),
        Argument::None if !command.submits() || sets_flag(text) => None,
        Argument::None => return component.retain(|setting| setting.name != spec.name()),
    };
    component.set(Setting {
        name: spec.name(),
        value,
        origin: Origin::Environment(variable.into()),
    });
}

/// Anything else, `true` included, clears the flag.
pub fn sets_flag(value: &[u8]) -> bool {
    let number = values::count(value.strip_prefix(b"-").unwrap_or(value));
    value.is_empty()
        || value.eq_ignore_ascii_case(b"yes")
        || number.is_some_and(|number| number != 0)
}

/// Among rivals, one from the command line or the script clears those that came from variables.
fn drop_outranked_variables(component: &mut Component) {
    let from_variable = |setting: &Setting| matches!(setting.origin, Origin::Environment(_));
    for rivals in [families::MEMORY, families::CPU] {
        if rivals
            .iter()
            .filter_map(|name| component.get(name))
            .any(|setting| !from_variable(setting))
        {
            component.retain(|setting| {
                !(from_variable(setting) && rivals.contains(&setting.name.as_ref()))
            });
        }
    }
}
