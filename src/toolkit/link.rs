//! `slurmwrap link`

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Context as _;
use bstr::ByteSlice;

use super::context::Context;
use crate::failure::{Failure, Status};
use crate::name::WrappedName;
use crate::site::Site;
use crate::slurm::command::Command;
use crate::system::console;
use crate::system::links::{LinkFolder, Linked};
use crate::text::{escaped, listed};

/// Make the links for every profile, and remove those that the site file no longer calls for
#[derive(clap::Args)]
pub struct Args {
    /// The folder for the links, which is made if it does not exist
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
    /// Also link plain sbatch, srun and the rest
    #[arg(long)]
    plain: bool,
}

pub fn run(args: &Args, context: &Context<'_>) -> anyhow::Result<u8> {
    let file = context.site_file()?;
    let site = Site::parse(&file)?;
    site.require_profiles()?;
    let mut wanted = BTreeSet::new();
    for profile in site.profiles()? {
        let served = Command::ALL.into_iter().filter(|command| profile.can_route(*command));
        wanted.extend(served.map(|command| format!("{}.{}", command.name(), profile.name)));
    }
    if args.plain {
        wanted.extend(Command::ALL.map(|command| command.name().into()));
    }

    let dir = args.dir.display();
    let folder =
        LinkFolder::create(&args.dir).with_context(|| format!("cannot make the folder {dir}"))?;
    let link =
        |name: &String| folder.link(name).with_context(|| format!("cannot link {dir}/{name}"));
    let outcomes: Vec<Linked> = wanted.iter().map(link).collect::<Result<_, _>>()?;

    let mut stale = folder.own_links().with_context(|| format!("cannot list {dir}"))?;
    stale.retain(|name| {
        WrappedName::parse(name).is_some_and(|name| name.suffix.is_some())
            && !wanted.contains(name.to_str_lossy().as_ref())
    });
    let mut removed = 0;
    for name in &stale {
        removed += usize::from(
            folder.remove(name).with_context(|| format!("cannot remove {dir}/{name}"))?,
        );
    }

    let names_that_were = |outcome: Linked| {
        wanted.iter().zip(&outcomes).filter(move |(_, own)| **own == outcome).map(|(name, _)| name)
    };
    let (made, kept, dir) = (
        names_that_were(Linked::Made).count(),
        names_that_were(Linked::Kept).count(),
        escaped(dir.to_string()),
    );
    console::out(&format!("links in {dir}: {made} made, {kept} kept, {removed} removed\n"))?;
    if names_that_were(Linked::Blocked).next().is_some() {
        let message = format!(
            "these names in {dir} are taken by files that are not slurmwrap's links: {}",
            listed(names_that_were(Linked::Blocked))
        );
        Err(Failure::new(Status::Failed, message).with_help(
            "move them away, or link into a folder of its own that comes first on PATH",
        ))?;
    }
    Ok(0)
}
