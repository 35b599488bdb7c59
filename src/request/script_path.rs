//! Where sbatch looks for the script that its command line names.

use bstr::{BString, ByteSlice};

use crate::environment::Environment;
use crate::machine::{FileKind, Machine};

/// Whether a word after an unknown option is more likely the script than the option's value.
pub fn looks_like_a_script(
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
