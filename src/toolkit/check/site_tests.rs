//! Runs one of the site file's own tests.

use std::collections::BTreeSet;

use crate::findings::{Finding, Id};
use crate::policy::{self, Call, Verbosity};
use crate::site::{Site, SiteTest};
use crate::text::{escaped, shown};

/// How the test's outcome differs from what it expects, each with its help.
pub fn failures(test: &SiteTest, site: &Site<'_>) -> Vec<(String, Option<String>)> {
    let call =
        Call::new(test.name.clone(), test.args.clone(), &site.slurm, &test.env, &test.machine);
    if call.line.wants_script() && test.machine.script.is_none() {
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
    let is_expected = |finding: &&Finding| test.findings.iter().any(|id| id == finding.id.name());
    // A warning that depends on the release, or that came after the first version, counts only if the test names it.
    let compared = plan.findings.iter().filter(|finding| {
        is_expected(finding)
            || finding.is_error()
            || !(finding.depends_on_release
                || finding.id.built_in().is_some_and(Id::is_optional_in_tests))
    });
    let found = compared.clone().map(|finding| finding.id.name().into()).collect();
    let reason = compared
        .into_iter()
        .find(|finding| !is_expected(finding))
        .map(|finding| format!("{}: {}", shown(finding.id.name()), finding.message));
    let adds = test
        .adds
        .as_ref()
        .and_then(|expected| difference("adds", expected, &added))
        .map(|message| (message, None));
    adds.into_iter()
        .chain(difference("findings", &test.findings, &found).map(|message| (message, reason)))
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
