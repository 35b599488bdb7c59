//! The site file's `[[tests]]`.

use std::ops::Range;

use bstr::BString;

use super::Site;
use super::reader::{Node, Reader};
use crate::environment::Environment;
use crate::failure::Failure;
use crate::machine::Imagined;
use crate::name::WrappedName;
use crate::text::shown;

pub(super) const TOP_KEYS: [&str; 4] = ["version", "slurm", "profiles", "tests"];
const KEYS: [&str; 8] = ["run", "script", "adds", "findings", "env", "user", "groups", "host"];

#[derive(Debug)]
pub struct SiteTest {
    /// Of its `run`.
    pub span: Range<usize>,
    pub name: WrappedName,
    pub args: Vec<BString>,
    pub env: Environment,
    pub machine: Imagined,
    pub adds: Option<Vec<String>>,
    pub findings: Vec<String>,
}

impl Site<'_> {
    pub fn cases(&self) -> Result<Vec<SiteTest>, Failure> {
        let mut reader = Reader::default();
        let cases = self.read_cases(&mut reader);
        self.file.unless_mistaken(reader).map(|()| cases)
    }

    pub(super) fn read_cases(&self, reader: &mut Reader) -> Vec<SiteTest> {
        let lists = reader.some_keys(&self.root, &TOP_KEYS, |key| key == Some("tests"));
        let nodes: Vec<_> = lists.into_iter().flat_map(|(_, list)| reader.tables(list)).collect();
        nodes.into_iter().filter_map(|node| case(node, reader)).collect()
    }
}

fn case(node: &Node<'_>, reader: &mut Reader) -> Option<SiteTest> {
    let (mut run, mut adds, mut findings) = (None, None, Vec::new());
    let (mut env, mut machine) = (Environment::default(), Imagined::default());
    for (key, value) in reader.keys(node, &KEYS) {
        match key {
            "run" => run = Some(value),
            "script" => machine.script = reader.text(value).map(String::into_bytes),
            "adds" => adds = Some(reader.texts(value)),
            "findings" => findings = reader.texts(value),
            "user" => machine.user = reader.text(value).unwrap_or_default().into(),
            "groups" => {
                machine.groups = reader.texts(value).into_iter().map(BString::from).collect()
            }
            "host" => machine.host = reader.text(value).unwrap_or_default().into(),
            _ => {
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
