//! Output files that Slurm cannot open. The job then fails as it starts, with nowhere to say why.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::mistakes::{Effect, Mistakes};
use super::{Subject, edit};
use crate::findings::{Fix, Id};
use crate::machine::FileKind;
use crate::request::{Component, Origin, Request, Setting};
use crate::text::shown;

pub fn check(subject: Subject<'_>, job: &Component, mistakes: &mut Mistakes) {
    let mut missing = BTreeSet::new();
    for setting in ["output", "error"].into_iter().filter_map(|name| job.given(name)) {
        let path = match job.value("chdir").filter(|_| !setting.text().starts_with(b"/")) {
            Some(base) => [base, b"/", setting.text()].concat(),
            None => setting.text().to_vec(),
        };
        if mistakes.has_settled(setting)
            || !is_literal(setting.text()) && setting.text().contains(&b'/')
        {
            continue;
        }
        if let Some(local) = without_host(subject.request, setting) {
            on_a_host(subject.request, setting, local, mistakes);
        } else if path.ends_with(b"/") || subject.machine.has_folder(&path) {
            names_a_folder(subject.request, setting, mistakes);
        } else if let Some((folder, _)) = path.rsplit_once_str("/") {
            let folder = with_job_name(subject.request, job, folder);
            let known = before_patterns(&folder);
            if is_missing(subject, known) && missing.insert(known.to_vec()) {
                no_folder(subject.request, setting, known, known != folder, mistakes);
            }
        }
    }
    let is_written =
        |it: &&Setting| matches!(it.origin, Origin::Script(_)) && !mistakes.has_settled(it);
    let Some(chdir) = job.given("chdir").filter(is_written) else {
        return;
    };
    let folder = chdir.text();
    let is_reported = missing.iter().any(|path| path.starts_with(folder));
    if !is_reported && !folder.contains(&b'%') && is_missing(subject, folder) {
        no_folder(subject.request, chdir, folder, false, mistakes);
    }
}

/// The others have findings of their own.
fn is_literal(path: &[u8]) -> bool {
    let folder = path.rsplit_once_str("/").map_or(path, |(folder, _)| folder);
    folder.find_byteset("\\$`").is_none() && !matches!(path.first(), None | Some(b'~' | b'='))
}

fn is_missing(subject: Subject<'_>, folder: &[u8]) -> bool {
    !folder.is_empty()
        && is_literal(&[folder, b"/"].concat())
        && subject.machine.file_kind(folder) == FileKind::Missing
}

fn with_job_name(request: &Request, job: &Component, folder: &[u8]) -> Vec<u8> {
    /// No file has a longer name.
    const LONGEST: usize = 255;
    let script = request.script.as_ref().filter(|script| script.name != "<stdin>");
    match job.value("job-name").or_else(|| script?.name.rsplit_str("/").next()) {
        Some(name) if name.len() <= LONGEST && !folder.contains_str("%%") => {
            folder.replace("%x", name)
        }
        _ => folder.into(),
    }
}

/// What a pattern such as %j comes to is not known yet.
fn before_patterns(folder: &[u8]) -> &[u8] {
    match folder.split_once_str("%") {
        Some((head, _)) => head.rsplit_once_str("/").unwrap_or_default().0,
        None => folder,
    }
}

/// TORQUE's `host:/path`.
fn without_host<'s>(request: &Request, setting: &'s Setting) -> Option<&'s [u8]> {
    let (host, path) = setting.text().split_once_str(":")?;
    (!host.contains(&b'/') && path.contains(&b'/') && edit::is_translated(request, setting))
        .then_some(path)
}

fn on_a_host(request: &Request, setting: &Setting, local: &[u8], mistakes: &mut Mistakes) {
    mistakes.add(Id::MissingOutputFolder, Effect::Silent, |finding| {
        finding
            .saying(format!(
                "sbatch takes the host in \"{}\" for a folder, so the job may fail and leave no output",
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(edit::with_value(request, setting, local))
    });
}

fn names_a_folder(request: &Request, setting: &Setting, mistakes: &mut Mistakes) {
    mistakes.add(Id::BadValue, Effect::StopsTheJob, |finding| {
        let file: &[u8] = if setting.name == "error" { b"/slurm-%j.err" } else { b"/slurm-%j.out" };
        let path = [setting.text().trim_end_with(|c| c == '/'), file].concat();
        finding
            .saying(format!(
                "--{} takes a file, but \"{}\" is a folder, so the job fails and leaves no output",
                setting.name,
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(edit::with_value(request, setting, &path))
    });
}

fn no_folder(
    request: &Request,
    setting: &Setting,
    folder: &[u8],
    has_patterns: bool,
    mistakes: &mut Mistakes,
) {
    mistakes.add(Id::MissingOutputFolder, Effect::Silent, |finding| {
        let outcome =
            if setting.name == "chdir" { "or run in /tmp" } else { "and leave no output" };
        let finding = finding
            .saying(format!(
                "there is no folder \"{}\" for --{}, so the job may fail {outcome}",
                shown(folder),
                setting.name
            ))
            .at(request.source(setting))
            .fix(Fix::Run { command: "mkdir -p {}".into(), path: folder.into() });
        if has_patterns {
            return finding.aside("a folder with a % pattern in its name must exist too");
        }
        finding
    });
}
