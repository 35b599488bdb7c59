//! sbatch's script: where it is found, and what it says.

use std::rc::Rc;

use bstr::{BString, ByteSlice};

use super::command_line::CommandLine;
use super::component::Setting;
use super::layers;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::machine::{FileKind, Machine};
use crate::slurm::Opt;
use crate::slurm::directives::{self, Directives};
use crate::slurm::foreign::{self, Foreign};
use crate::slurm::options::Table;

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
        let chdir = line.last_at_first(Opt::Chdir).map(Setting::text);
        let path = line.plain_words().next().map(|name| locate(name, chdir, env, machine));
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
        let ignores_pbs = line.last_at_first(Opt::IgnorePbs).is_some()
            || env.get("SBATCH_IGNORE_PBS").is_some_and(|value| layers::sets_flag(value))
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

/// Whether a word after an unknown option is more likely the script than the option's value.
pub fn looks_like_one(
    word: &[u8],
    chdir: Option<&[u8]>,
    env: &Environment,
    machine: &dyn Machine,
) -> bool {
    let path = locate(word, chdir, env, machine);
    match machine.file_kind(&path) {
        FileKind::Regular => machine.has_shebang(&path),
        FileKind::Stream => true,
        FileKind::Missing | FileKind::Folder => false,
    }
}

/// Unless it starts with `/` or `.`, even `sub/job.sh` is sought under `--chdir` and then along PATH.
pub fn locate(
    name: &[u8],
    chdir: Option<&[u8]>,
    env: &Environment,
    machine: &dyn Machine,
) -> BString {
    if name.starts_with(b"/") || name.starts_with(b".") {
        return name.into();
    }
    let under = |folder: &[u8]| BString::from([folder, b"/", name].concat());
    let working = chdir.filter(|folder| !folder.is_empty()).map_or_else(|| name.into(), under);
    let along_path = env
        .get("PATH")
        .into_iter()
        .flat_map(|path| path.split_str(":"))
        .filter(|folder| !folder.is_empty());
    std::iter::once(working)
        .chain(along_path.map(under))
        .find(|path| !matches!(machine.file_kind(path), FileKind::Missing | FileKind::Folder))
        .unwrap_or_else(|| name.into())
}
