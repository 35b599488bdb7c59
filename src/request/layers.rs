//! Lays the user's defaults, the script, the environment and the command line over each other.

use std::ptr;
use std::rc::Rc;

use bstr::BString;

use super::command_line::CommandLine;
use super::component::{Component, Origin, Setting};
use super::script::Script;
use super::{overriding, precedence};
use crate::environment::Environment;
use crate::slurm::Opt;
use crate::slurm::command::Command;
use crate::slurm::directives::Directive;
use crate::slurm::foreign::Translated;
use crate::slurm::options::{Argument, OptionSpec, Table};
use crate::slurm::release::Release;
use crate::slurm::variables;

/// The fields are in order of strength, the weakest first.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub user_defaults: &'a [Rc<Setting>],
    pub script: Option<&'a Script>,
    pub env: &'a Environment,
    pub line: &'a CommandLine,
}

impl Layers<'_> {
    /// The first `count` components.
    pub fn merge(self, table: Table<'_>, count: usize) -> Vec<Component> {
        let Self { user_defaults, script, env, line } = self;
        let (command, release) = (line.command, table.release());
        let apply = |component: &mut Component, setting: &Rc<Setting>| {
            overriding::apply(component, setting.clone(), release);
        };
        let mut variables = Variables { command, release, env: Some(env), written: None };
        let mut component = Component::default();
        // sbatch's first reading ignores each `:`, so a kept option of a later component reaches the first one too.
        line.settings_without_colons.iter().for_each(|setting| apply(&mut component, setting));
        let next = |index| {
            component.retain(|setting| table.get(setting.name).is_some_and(|spec| spec.kept));
            // salloc reads the user's defaults for its first component alone.
            if index == 0 || command != Command::Salloc {
                user_defaults.iter().for_each(|setting| apply(&mut component, setting));
            }
            if let Some(script) = script {
                apply_script(&mut component, script, index, release);
            }
            table.iter().for_each(|spec| variables.apply(&mut component, spec, index));
            for setting in line.settings_of_component(index) {
                // Only sbatch's first reading acts on `--wrap`.
                if line.settings_without_colons.is_empty() || setting.name != Opt::Wrap {
                    apply(&mut component, setting);
                }
            }
            drop_mem_of_later_component(&mut component, line);
            precedence::drop_outranked(&mut component, command, release);
            variables.update_after(&component);
            component.clone()
        };
        (0..count).map(next).collect()
    }
}

fn apply_script(component: &mut Component, script: &Script, index: usize, release: Release) {
    let setting = |directive: &Directive| Setting {
        name: directive.name,
        value: directive.value.clone(),
        origin: Origin::Script(directive.place.clone()),
    };
    for directive in script.directives.sections.get(index).into_iter().flatten() {
        overriding::apply(component, setting(directive), release);
    }
    if component.get(Opt::IgnorePbs).is_some() {
        return;
    }
    for Translated { directive, merge } in script.foreign.options.values() {
        let mut translated = setting(directive);
        if let (Some(earlier), Some(new)) = (component.value(directive.name), &directive.value) {
            let mut merged = earlier.into();
            merge.apply(&mut merged, new);
            translated.value = Some(merged);
        }
        overriding::apply(component, translated, release);
    }
}

/// A later component's `--mem` does not reach one that asks for memory in another way.
fn drop_mem_of_later_component(component: &mut Component, line: &CommandLine) {
    let is_from_first_reading =
        |mem: &Setting| line.settings_without_colons.iter().any(|setting| ptr::eq(&**setting, mem));
    if [Opt::MemPerCpu, Opt::MemPerGpu].iter().any(|name| component.get(*name).is_some())
        && component.get(Opt::Mem).is_some_and(is_from_first_reading)
    {
        component.remove(Opt::Mem);
    }
}

/// The environment, which Slurm changes as it goes from one component to the next.
struct Variables<'e> {
    command: Command,
    release: Release,
    env: Option<&'e Environment>,
    /// The variable that Slurm set for an earlier component, and its value.
    written: Option<(&'static str, BString)>,
}

impl Variables<'_> {
    fn update_after(&mut self, finished: &Component) {
        let (option, variable) = match self.command {
            Command::Srun if self.release >= Release::V23_02 => (Opt::Network, "SLURM_NETWORK"),
            Command::Srun => return,
            _ => (Opt::Hint, variables::HINT),
        };
        if let Some(setting) = finished.get(option) {
            self.written = Some((variable, setting.text().into()));
        }
        if finished.get(Opt::ExportFile).is_some() {
            (self.env, self.written) = (None, None);
        }
    }

    fn get(&self, variable: &str) -> Option<&BString> {
        match &self.written {
            Some((name, value)) if *name == variable => Some(value),
            _ => self.env?.get(variable),
        }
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
        let value: Option<BString> = match spec.argument {
            Argument::None if self.command.submits() && !variables::sets_flag(text) => {
                return overriding::clear(component, spec.name);
            }
            Argument::None => None,
            Argument::Required if variable.contains(variables::SWITCH_WAIT) => {
                Some([b"@", text.as_slice()].concat().into())
            }
            Argument::Required => Some(text.clone()),
            Argument::Optional => Some(text.clone()).filter(|text| !text.is_empty()),
        };
        let origin = Origin::Environment(variable.into());
        overriding::apply(component, Setting { name: spec.name, value, origin }, self.release);
    }
}
