//! `slurmwrap list`

use super::context::Context;
use crate::report::dry_run::columns;
use crate::site::{Profile, Site};
use crate::system::console;
use crate::text::{escaped, shown};

/// List the profiles
#[derive(clap::Args)]
pub struct Args;

pub fn run(context: &Context<'_>) -> anyhow::Result<u8> {
    let file = context.site_file_or_example()?;
    let site = Site::parse(&file)?;
    let describe = |profile: Profile| {
        site.policy(&profile).map(|policy| escaped(policy.description.unwrap_or_default()))
    };
    let row = |name: &str| {
        let description = site.profile(name.as_bytes()).and_then(describe);
        [
            shown(name),
            description.unwrap_or_else(|_| "(has a mistake; `slurmwrap check` shows it)".into()),
        ]
    };
    let rows: Vec<_> = site.profile_names().map(row).collect();
    console::out(&format!("profiles in {}\n\n{}", file.name(), columns(&rows)))?;
    Ok(0)
}
