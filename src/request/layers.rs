//! Lays the script, the environment and the command line over each other, weakest first.

use std::ptr;
use std::rc::Rc;

use bstr::BString;

use super::command_line::CommandLine;
use super::component::{Component, Origin, Setting};
use super::interplay;
use super::script::Script;
use crate::environment::Environment;
use crate::slurm::command::Command;
use crate::slurm::directives::Directive;
use crate::slurm::foreign::Translated;
use crate::slurm::options::{Argument, OptionSpec, Table};
use crate::slurm::release::Release;
use crate::slurm::{values, variables};

pub fn merge(
    line: &CommandLine,
    env: &Environment,
    table: Table<'_>,
    script: Option<&Script>,
    count: usize,
) -> Vec<Component> {
    let mut variables =
        Variables { command: line.command, release: table.release(), env: Some(env), hint: None };
    let mut component = Component::default();
    // So what carries reaches the first component from later ones.
    line.first_pass.iter().for_each(|setting| interplay::apply(&mut component, setting.clone()));
    (0..count)
        .map(|index| {
            component.retain(|setting| {
                table.exactly(setting.name.as_bytes()).is_some_and(|spec| spec.kept)
            });
            if let Some(script) = script {
                apply_script(&mut component, script, index);
            }
            table.iter().for_each(|spec| variables.apply(&mut component, spec, index));
            // When the script has more sections than the command line has stretches, the last one serves them all.
            if let Some(stretch) = line.stretches.get(index).or(line.stretches.last()) {
                // Only the first pass acts on `--wrap`.
                let counts =
                    |setting: &&Rc<Setting>| line.first_pass.is_empty() || setting.name != "wrap";
                for setting in stretch.settings.iter().filter(counts) {
                    interplay::apply(&mut component, setting.clone());
                }
            }
            drop_outranked_first_pass(&mut component, line);
            interplay::settle(&mut component);
            variables.follow(&component);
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
        interplay::apply(component, setting(directive));
    }
    if component.get("ignore-pbs").is_some() {
        return;
    }
    for Translated { directive, merge } in script.foreign.options.values() {
        let mut translated = setting(directive);
        if let (Some(earlier), Some(new)) = (component.value(&directive.name), &directive.value) {
            let mut merged = earlier.into();
            merge.apply(&mut merged, new);
            translated.value = Some(merged);
        }
        interplay::apply(component, translated);
    }
}

/// A later component's `--mem` does not reach one that asks for memory in another way.
fn drop_outranked_first_pass(component: &mut Component, line: &CommandLine) {
    let is_early = |mem: &Setting| line.first_pass.iter().any(|setting| ptr::eq(&**setting, mem));
    if ["mem-per-cpu", "mem-per-gpu"].iter().any(|name| component.get(name).is_some())
        && component.get("mem").is_some_and(is_early)
    {
        component.remove("mem");
    }
}

/// The environment, which Slurm changes as it goes from one component to the next.
struct Variables<'e> {
    command: Command,
    release: Release,
    env: Option<&'e Environment>,
    hint: Option<BString>,
}

impl Variables<'_> {
    fn follow(&mut self, finished: &Component) {
        if let Some(hint) = finished.value("hint").filter(|_| self.command != Command::Srun) {
            self.hint = Some(hint.into());
        }
        if finished.get("export-file").is_some() {
            (self.env, self.hint) = (None, None);
        }
    }

    fn get(&self, variable: &str) -> Option<&BString> {
        let hint = self.hint.as_ref().filter(|_| variable == variables::HINT);
        hint.or_else(|| self.env?.get(variable))
    }

    fn apply(&self, component: &mut Component, spec: &OptionSpec, index: usize) {
        for variable in spec.variables.iter().filter(|_| spec.releases.contains(self.release)) {
            self.apply_one(component, spec, variable);
            if self.command == Command::Srun && *variable != variables::JOB_ID {
                for suffix in variables::COMPONENT_SUFFIXES {
                    self.apply_one(component, spec, &format!("{variable}{suffix}{index}"));
                }
            }
        }
    }

    /// A variable counts as soon as it exists: an empty SBATCH_PARTITION wipes out the script's partition.
    fn apply_one(&self, component: &mut Component, spec: &OptionSpec, variable: &str) {
        let Some(text) = self.get(variable) else {
            return;
        };
        // `--requeue` was a flag until it gained this one value.
        let is_flag =
            spec.argument == Argument::None || spec.long == "requeue" && text != "expedite";
        let value: Option<BString> = match spec.argument {
            _ if is_flag && self.command.submits() && !sets_flag(text) => {
                return interplay::clear(component, &spec.name());
            }
            _ if is_flag => None,
            Argument::Required if variable.contains(variables::SWITCH_WAIT) => {
                Some([b"@", text.as_slice()].concat().into())
            }
            Argument::Required => Some(text.clone()),
            _ => Some(text.clone()).filter(|text| !text.is_empty()),
        };
        let origin = Origin::Environment(variable.into());
        interplay::apply(component, Setting { name: spec.name(), value, origin });
    }
}

/// Anything else, `true` included, clears the flag.
pub fn sets_flag(value: &[u8]) -> bool {
    let number = values::count(value.strip_prefix(b"-").unwrap_or(value));
    value.is_empty()
        || value.eq_ignore_ascii_case(b"yes")
        || number.is_some_and(|number| number != 0)
}
