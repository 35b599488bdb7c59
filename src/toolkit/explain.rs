//! `slurmwrap explain`

#[derive(clap::Args)]
pub struct Args;

pub fn run(_: &Args, _: &super::Context<'_>) -> anyhow::Result<u8> {
    anyhow::bail!("this subcommand is not built yet")
}
