//! `slurmwrap check`

mod differences;
mod live;
mod plugin_options;

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::context::Context;
use crate::failure::Diagnostic;
use crate::findings::{Finding, Id, Severity};
use crate::policy::{self, Call, Verbosity};
use crate::site::{Site, SiteTest};
use crate::system::{console, site_file};
use crate::text::{escaped, shown};

/// Validate the site file and run its tests
#[derive(clap::Args)]
pub struct Args {
    /// The file to check, if not the one in use
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// Also report where it differs from the running clusters
    #[arg(long)]
    live: bool,
}

pub fn run(args: &Args, context: &Context<'_>) -> anyhow::Result<u8> {
    let file = args.file.as_deref().map_or_else(|| context.site_file(), site_file::read)?;
    let site = Site::parse(&file)?;
    let emptiness =
        site.require_profiles().err().into_iter().flat_map(|failure| failure.diagnostics);
    for doubt in site.validate()?.into_iter().chain(emptiness) {
        console::err(&context.printer.diagnostic(Severity::Warning, &doubt));
    }

    let cases = site.tests()?;
    let mut failed = 0;
    for case in &cases {
        let faults = faults(case, &site);
        failed += usize::from(!faults.is_empty());
        for (message, help) in faults {
            let diagnostic =
                Diagnostic { message, excerpt: Some(file.excerpt(case.span.clone())), help };
            console::err(&context.printer.diagnostic(Severity::Error, &diagnostic));
        }
    }
    let (profiles, passed) = (site.profile_names().count(), cases.len() - failed);
    let plural = if profiles == 1 { "" } else { "s" };
    console::out(&format!(
        "{}: {profiles} profile{plural}; tests: {passed} passed, {failed} failed\n",
        file.name()
    ))?;
    let differs = args.live && live::report(&site, context)?;
    Ok(u8::from(failed > 0 || differs))
}

/// How the test's outcome differs from what it expects, each with its help.
fn faults(case: &SiteTest, site: &Site<'_>) -> Vec<(String, Option<String>)> {
    let call =
        Call::new(case.name.clone(), case.args.clone(), &site.slurm, &case.env, &case.machine);
    if call.line.wants_script() && case.machine.script.is_none() {
        return vec![(
            "the test has no script, and reads no file".into(),
            Some("give it script = \"#!/bin/sh\\n...\", or run it with --wrap".into()),
        )];
    }
    let plan = match policy::plan(&call, Ok(site), Verbosity::Everything) {
        Ok(plan) => plan,
        Err(failure) => {
            return failure
                .diagnostics
                .into_iter()
                .map(|diagnostic| (diagnostic.message, diagnostic.help))
                .collect();
        }
    };
    let added = plan.added_words().iter().map(ToString::to_string).collect();
    let is_expected = |finding: &&Finding| case.findings.iter().any(|id| id == finding.id.name());
    let counted = plan.findings.iter().filter(|finding| {
        is_expected(finding)
            || finding.is_error()
            || !(finding.depends_on_release
                || finding.id.built_in().is_some_and(Id::is_optional_in_tests))
    });
    let found = counted.clone().map(|finding| finding.id.name().into()).collect();
    let reason = counted
        .into_iter()
        .find(|finding| !is_expected(finding))
        .map(|finding| format!("{}: {}", shown(finding.id.name()), finding.message));
    let adds = case
        .adds
        .as_ref()
        .and_then(|expected| difference("adds", expected, &added))
        .map(|message| (message, None));
    adds.into_iter()
        .chain(difference("findings", &case.findings, &found).map(|message| (message, reason)))
        .collect()
}

fn difference(key: &str, expected: &[String], actual: &BTreeSet<String>) -> Option<String> {
    let expected: BTreeSet<String> = expected.iter().cloned().collect();
    let list = |items: &BTreeSet<String>| {
        escaped(toml::Value::from(Vec::from_iter(items.iter().cloned())).to_string())
    };
    (expected != *actual)
        .then(|| format!("the test expects {key} = {}, but gets {}", list(&expected), list(actual)))
}
