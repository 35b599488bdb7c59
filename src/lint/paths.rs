//! Output files that Slurm cannot open, so that the job fails as it starts, with nowhere to say why.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::mistakes::{Effect, Mistakes};
use super::{Submission, edit, unwritable};
use crate::findings::{Fix, Id, ShellCommand};
use crate::machine::FileKind;
use crate::request::{Component, Origin, Request, Setting};
use crate::slurm::Opt;
use crate::slurm::release::{Release, Releases};
use crate::text::shown;

/// From 23.02 Slurm makes the folders of an output file.
const MAKES_NO_FOLDERS: Releases = Releases::until(Release::V22_05);

pub fn check(submission: Submission<'_>, job: &Component, mistakes: &mut Mistakes) {
    let Submission { request, machine, .. } = submission;
    let in_force =
        |name: Opt| job.given(name).or(submission.added.iter().find(|it| it.name == name));
    let chdir = in_force(Opt::Chdir);
    let full = |file: &[u8]| match chdir.filter(|_| !file.starts_with(b"/")) {
        Some(base) => [base.text(), b"/", file].concat(),
        None => file.to_vec(),
    };
    // The folders that have a finding, so that --output and --error share one.
    let mut reported = BTreeSet::new();
    let closed_folder = |path: &[u8]| {
        // With --uid the job writes as someone else.
        let path = with_job_name(request, job, path);
        (is_literal(&path) && job.get(Opt::Uid).is_none())
            .then(|| unwritable::folder_of(machine, &path))?
    };
    for setting in [Opt::Output, Opt::Error].into_iter().filter_map(|name| job.given(name)) {
        let path = full(setting.text());
        if mistakes.has_settled(setting)
            || !is_literal(setting.text()) && setting.text().contains(&b'/')
        {
            continue;
        }
        if let Some(local) = without_host(request, setting) {
            on_a_host(request, setting, local, mistakes);
        } else if path.ends_with(b"/") || machine.has_folder(&path) {
            names_a_folder(request, setting, mistakes);
        } else if let Some(folder) = closed_folder(&path) {
            if reported.insert(folder.clone()) {
                unwritable::report(submission, Some(setting), &folder, chdir.is_some(), mistakes);
            }
        } else if let Some((folder, _)) = path.rsplit_once_str("/") {
            let folder = with_job_name(request, job, folder);
            let known = before_patterns(&folder);
            mistakes.on(MAKES_NO_FOLDERS, |mistakes| {
                if is_missing(submission, known) && reported.insert(known.to_vec()) {
                    no_folder(request, setting, known, known != folder, mistakes);
                }
            });
        }
    }
    let output = full(in_force(Opt::Output).map_or(b"slurm-%j.out", Setting::text));
    if in_force(Opt::Output).is_none()
        && !mistakes.has_settled_any()
        && let Some(folder) = closed_folder(&output)
    {
        if reported.insert(folder.clone()) {
            unwritable::report(submission, chdir, &folder, chdir.is_some(), mistakes);
        }
        return;
    }
    let is_written =
        |it: &&Setting| matches!(it.origin, Origin::Script(_)) && !mistakes.has_settled(it);
    let Some(chdir) = chdir.filter(is_written) else {
        return;
    };
    let folder = chdir.text();
    let is_reported = reported.iter().any(|path| path.starts_with(folder));
    if !is_reported && !folder.contains(&b'%') && is_missing(submission, folder) {
        // The working folder comes into being with an output file that lies in it.
        let error = in_force(Opt::Error).map(|setting| full(setting.text()));
        let holds_output = error.iter().chain([&output]).any(|path| path.starts_with(folder));
        let releases = if holds_output { MAKES_NO_FOLDERS } else { Releases::ALL };
        mistakes.on(releases, |mistakes| no_folder(request, chdir, folder, false, mistakes));
    }
}

/// The others have findings of their own.
fn is_literal(path: &[u8]) -> bool {
    let folder = path.rsplit_once_str("/").map_or(path, |(folder, _)| folder);
    folder.find_byteset("\\$`").is_none() && !matches!(path.first(), None | Some(b'~' | b'='))
}

fn is_missing(submission: Submission<'_>, folder: &[u8]) -> bool {
    !folder.is_empty()
        && is_literal(&[folder, b"/"].concat())
        && submission.machine.file_kind(folder) == FileKind::Missing
}

fn with_job_name(request: &Request, job: &Component, folder: &[u8]) -> Vec<u8> {
    /// No file has a longer name.
    const LONGEST: usize = 255;
    let script = request.script.as_ref().filter(|script| script.name != "<stdin>");
    match job.value(Opt::JobName).or_else(|| script?.name.rsplit_str("/").next()) {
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
                "sbatch takes the host in \"{}\" for a folder, so the output is lost or misplaced",
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(edit::with_value(request, setting, local))
    });
}

fn names_a_folder(request: &Request, setting: &Setting, mistakes: &mut Mistakes) {
    mistakes.add(Id::BadValue, Effect::StopsTheJob, |finding| {
        let file: &[u8] =
            if setting.name == Opt::Error { b"/slurm-%j.err" } else { b"/slurm-%j.out" };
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
            if setting.name == Opt::Chdir { "or run in /tmp" } else { "and leave no output" };
        let finding = finding
            .saying(format!(
                "there is no folder \"{}\" for --{}, so the job may fail {outcome}",
                shown(folder),
                setting.name
            ))
            .at(request.source(setting))
            .fix(Fix::Run(ShellCommand { template: "mkdir -p {}".into(), path: folder.into() }));
        if has_patterns {
            return finding.aside("a folder with a % pattern in its name must exist too");
        }
        finding
    });
}
