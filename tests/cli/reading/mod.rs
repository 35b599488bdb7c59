//! How a request is read, as the JSON dry run shows it. tests/lab/reading holds the same against Slurm.

mod amounts;
mod any_bytes;
mod clashing_defaults;
mod command_line;
mod directives;
mod environment;
mod finding_the_script;
mod foreign_directives;
mod gpus;
mod heterogeneous_jobs;
mod json;
mod queries;
mod releases;

use serde_json::Value;

use crate::support::Sandbox;

const SITE: &str = r#"
version = 1
[slurm]
extra-options = { container-image = "value", container-writable = "flag", trace = "optional" }
[profiles.open]
[profiles.far]
cluster = "far"
"#;

/// With a `job.sh` of these lines.
fn with_script(lines: &str) -> Sandbox {
    let sandbox = Sandbox::with_site(SITE);
    sandbox.write("job.sh", format!("#!/bin/sh\n{lines}\n"));
    sandbox
}

/// Each component's options as `name=value flag`, with ` | ` between components.
#[track_caller]
fn read(sandbox: &Sandbox, line: &str) -> String {
    let shown = |(name, option): (&String, &Value)| match option["value"].as_str() {
        Some(value) => format!("{name}={value}"),
        None => name.clone(),
    };
    let plan = sandbox.plan(line);
    let components = plan["components"].as_array().unwrap().iter().map(|component| {
        component["options"].as_object().unwrap().iter().map(shown).collect::<Vec<_>>().join(" ")
    });
    components.collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn read_line(line: &str) -> String {
    read(&with_script(""), line)
}

#[track_caller]
fn read_script(lines: &str) -> String {
    read(&with_script(lines), "sbatch.open job.sh")
}
