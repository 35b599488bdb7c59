//! Output files in a folder that the user cannot write to. The job then fails with nowhere to say why.

use bstr::ByteSlice;

use crate::findings::{Fix, Id};
use crate::lint::collector::{Collector, Effect};
use crate::lint::edit;
use crate::lint::submission::Submission;
use crate::machine::{FileKind, Machine};
use crate::request::Setting;
use crate::slurm::Opt;
use crate::text::shown;

/// No path is longer, and each of its folders costs a question to the file system.
const LONGEST_PATH: usize = 4096;

/// The existing folder in which Slurm would have to make `path` or a folder above it, if the user may not.
pub fn folder_of(machine: &dyn Machine, path: &[u8]) -> Option<Vec<u8>> {
    // A file that exists is only opened, whatever its folder allows.
    if path.len() > LONGEST_PATH || machine.file_kind(path) != FileKind::Missing {
        return None;
    }
    let mut rest = path;
    loop {
        let (folder, name): (&[u8], _) = match rest.rsplit_once_str("/") {
            Some((b"", name)) => (b"/", name),
            Some(split) => split,
            None => (b".", rest),
        };
        // A folder such as /scratch/%u may well exist. One named after the new job's id does not.
        let is_new = ["%j", "%J", "%A"].iter().any(|pattern| name.contains_str(pattern));
        if rest.len() < path.len() && name.contains(&b'%') && !is_new {
            return None;
        }
        if machine.file_kind(folder) != FileKind::Missing || matches!(folder, b"." | b"/") {
            let is_unwritable = machine.has_folder(folder) && machine.is_unwritable(folder);
            return is_unwritable.then(|| folder.into());
        }
        rest = folder;
    }
}

/// `setting` is what puts the output there: `--output`, `--error`, `--chdir`, or nothing.
pub fn report(
    submission: Submission<'_>,
    setting: Option<&Setting>,
    folder: &[u8],
    has_chdir: bool,
    findings: &mut Collector,
) {
    let Submission { request, machine, .. } = submission;
    findings.add(Id::UnwritableFolder, Effect::Silent, |finding| {
        let finding = finding
            .saying(format!(
                "you cannot write to the folder \"{}\", so the job may fail and leave no output",
                shown(folder)
            ))
            .at(setting.map(|setting| request.source(setting)));
        let here = match machine.current_folder().filter(|_| !machine.is_unwritable(b".")) {
            Some(here) if has_chdir => [here.as_slice(), b"/"].concat(),
            Some(_) => Vec::new(),
            None => return finding.aside("give --output a file in a folder of your own"),
        };
        finding.fix(match setting.filter(|setting| setting.name != Opt::Chdir) {
            Some(file) => {
                let name = file.text().rsplit_str("/").next().unwrap_or_default();
                edit::with_value(request, file, &[&here, name].concat())
            }
            None => Some(Fix::Add([b"--output=", &here[..], b"slurm-%j.out"].concat().into())),
        })
    });
}
