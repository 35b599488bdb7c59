//! What the user asks for: script, environment and command line merged as Slurm merges them.

mod amounts;
mod clashes;
mod command_line;
mod component;
mod interplay;
mod layers;
mod script;
mod shape;

pub use amounts::{Amounts, Quantity};
pub use command_line::{CommandLine, is_dry_run};
pub use component::{Component, Origin, Setting};
pub use script::Script;

use bstr::ByteSlice;

use crate::environment::Environment;
use crate::failure::Failure;
use crate::findings::{Excerpt, Source};
use crate::machine::Machine;
use crate::slurm::command::Command;
use crate::slurm::options::Table;

/// Our limit: the controller takes more. Values carry from each component to the next, so without one the
/// work would be quadratic.
const MOST_COMPONENTS: usize = 128;
/// Each component gets its own copy of the `#PBS` and `#BSUB` values, and `-v` adds to the one before.
const MOST_FOREIGN_BYTES_COPIED: usize = 256 << 20;

#[derive(Debug)]
pub struct Request {
    pub command: Command,
    /// At least one.
    pub components: Vec<Component>,
    pub script: Option<Script>,
    /// False if Slurm will read something that we could not. Nothing can then be filled in or checked.
    pub is_whole: bool,
}

impl Request {
    pub fn read(
        line: &CommandLine,
        env: &Environment,
        table: Table<'_>,
        machine: &dyn Machine,
    ) -> Result<Self, Failure> {
        let wants_script = line.wants_script();
        let script = if wants_script { Script::find(line, env, table, machine)? } else { None };
        let mut request = Self::of(line, env, table, script);
        request.is_whole &= request.script.is_some() || !wants_script;
        Ok(request)
    }

    pub fn of(
        line: &CommandLine,
        env: &Environment,
        table: Table<'_>,
        script: Option<Script>,
    ) -> Self {
        let sections = script.as_ref().map_or(0, |script| script.directives.sections.len());
        let count = line.stretches.len().max(sections);
        let copied = script.as_ref().map_or(0, |script| script.foreign.size());
        let is_whole = count <= MOST_COMPONENTS
            && copied.saturating_mul(count * count) <= MOST_FOREIGN_BYTES_COPIED;
        let count = if is_whole { count } else { 1 };
        Self {
            command: line.command,
            components: layers::merge(line, env, table, script.as_ref(), count),
            script,
            is_whole,
        }
    }

    /// The `--clusters` in force. A job goes to one cluster: that of srun's first component, or of the others' last.
    pub fn clusters(&self) -> Option<&Setting> {
        let deciding = if self.command == Command::Srun {
            self.components.first()
        } else {
            self.components.last()
        };
        deciding?.get(self.command.cluster_option()?)
    }

    /// Where the setting came from, marking its value if it stands in a script.
    pub fn source(&self, setting: &Setting) -> Source {
        self.source_marking(setting, setting.text())
    }

    /// Where the setting came from, marking `part` of it if it stands in a script.
    pub fn source_marking(&self, setting: &Setting, part: &[u8]) -> Source {
        match (&setting.origin, &self.script) {
            (Origin::Script(place), Some(script)) => {
                let written = script.text.get(place.span.clone()).unwrap_or_default();
                let span = match written.rfind(part).filter(|_| !part.is_empty()) {
                    Some(offset) => {
                        place.span.start + offset..place.span.start + offset + part.len()
                    }
                    None => place.span.clone(),
                };
                Source::File(Excerpt::new(&script.name, &script.text, span))
            }
            (Origin::Script(_), None) => Source::Arguments(vec![setting.word()]),
            (Origin::CommandLine(words), _) => Source::Arguments(words.to_vec()),
            (Origin::Environment(name), _) => {
                Source::Variable { name: name.clone(), value: setting.text().into() }
            }
            (Origin::Site(reason), _) => {
                Source::Site { word: setting.word(), reason: reason.clone() }
            }
        }
    }
}
