//! sbatch's script, and the directives in it.

use std::rc::Rc;

use bstr::BString;

use super::command_line::CommandLine;
use super::component::Setting;
use super::script_path;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::machine::Machine;
use crate::slurm::Opt;
use crate::slurm::directives::{self, Directives};
use crate::slurm::foreign::{self, Foreign};
use crate::slurm::options::Table;
use crate::slurm::variables;

#[derive(Debug)]
pub struct Script {
    /// For messages.
    pub name: BString,
    pub text: Rc<Vec<u8>>,
    pub directives: Directives,
    /// Empty under `--ignore-pbs`.
    pub foreign: Foreign,
}

impl Script {
    /// `None` if there is nothing that we can read.
    pub fn find(
        line: &CommandLine,
        env: &Environment,
        table: Table<'_>,
        machine: &dyn Machine,
    ) -> Result<Option<Self>, Failure> {
        let chdir = line.last_without_colons(Opt::Chdir).map(Setting::text);
        let path =
            line.plain_words().next().map(|name| script_path::locate(name, chdir, env, machine));
        let text = machine.script(path.as_ref().map(|path| path.as_slice()))?;
        let name = path.unwrap_or_else(|| "<stdin>".into());
        Ok(text
            .filter(|text| !text.trim_ascii().is_empty())
            .map(|text| Self::read(name, text, line, env, table)))
    }

    pub fn read(
        name: BString,
        text: Vec<u8>,
        line: &CommandLine,
        env: &Environment,
        table: Table<'_>,
    ) -> Self {
        let directives = directives::read(&text, table);
        let ignores_pbs = line.last_without_colons(Opt::IgnorePbs).is_some()
            || env.get("SBATCH_IGNORE_PBS").is_some_and(|value| variables::sets_flag(value))
            || directives
                .sections
                .iter()
                .take(1)
                .flatten()
                .any(|directive| directive.name == Opt::IgnorePbs);
        let foreign = if ignores_pbs { Foreign::default() } else { foreign::read(&text, table) };
        Self { name, text: Rc::new(text), directives, foreign }
    }
}
