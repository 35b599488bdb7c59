//! The site file's `[[tests]]`.

use std::ops::Range;

use bstr::BString;

use super::keys::{TestKey, TopKey};
use super::reader::{Node, Reader};
use crate::environment::Environment;
use crate::machine::Imagined;
use crate::name::WrappedName;
use crate::text::shown;

#[derive(Debug)]
pub struct SiteTest {
    /// Where its `run` is in the file.
    pub span: Range<usize>,
    pub name: WrappedName,
    pub args: Vec<BString>,
    pub env: Environment,
    pub machine: Imagined,
    pub adds: Option<Vec<String>>,
    pub findings: Vec<String>,
}

/// `root` is the whole file.
pub fn read(root: &Node<'_>, reader: &mut Reader) -> Vec<SiteTest> {
    let lists = reader.some_keys(root, |key| key == Some(TopKey::Tests));
    let nodes: Vec<_> = lists.into_iter().flat_map(|(_, list)| reader.tables(list)).collect();
    nodes.into_iter().filter_map(|node| read_test(node, reader)).collect()
}

fn read_test(node: &Node<'_>, reader: &mut Reader) -> Option<SiteTest> {
    let (mut run, mut adds, mut findings) = (None, None, Vec::new());
    let (mut env, mut machine) = (Environment::default(), Imagined::default());
    for (key, value) in reader.keys(node) {
        match key {
            TestKey::Run => run = Some(value),
            TestKey::Script => machine.script = reader.text(value).map(String::into_bytes),
            TestKey::Adds => adds = Some(reader.texts(value)),
            TestKey::Findings => findings = reader.texts(value),
            TestKey::User => machine.user = reader.text(value).unwrap_or_default().into(),
            TestKey::Groups => {
                machine.groups = reader.texts(value).into_iter().map(BString::from).collect()
            }
            TestKey::Host => machine.host = reader.text(value).unwrap_or_default().into(),
            TestKey::Env => {
                let entries = reader.table(value).into_iter().flatten();
                env = entries
                    .filter_map(|(name, value)| {
                        Some((name.get_ref().as_bytes(), reader.word(value)?))
                    })
                    .collect();
            }
        }
    }
    let run = run.or_else(|| {
        reader.refuse(node, "the test has nothing to run", "add run = \"sbatch.PROFILE ...\"")
    })?;
    let Ok(words) = shell_words::split(&reader.text(run)?) else {
        return reader.refuse(run, "the command has an unclosed quote", "close it");
    };
    let (program, args) =
        words.split_first().map_or(("", &[][..]), |(program, args)| (program, args));
    let Some(name) = WrappedName::parse(program.as_bytes()) else {
        return reader.refuse(
            run,
            format!("\"{}\" is not a wrapped command", shown(program)),
            "start with a name such as sbatch.PROFILE",
        );
    };
    let args = args.iter().map(|arg| arg.as_str().into()).collect();
    Some(SiteTest { span: run.span(), name, args, env, machine, adds, findings })
}
