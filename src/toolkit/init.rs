//! `slurmwrap init`

use crate::site::EXAMPLE;
use crate::system::console;

/// Print a commented site file
#[derive(clap::Args)]
pub struct Args {
    /// Print the built-in example
    #[arg(long, required = true)]
    example: bool,
}

pub fn run(_: &Args, _: &super::Context<'_>) -> anyhow::Result<u8> {
    console::out(EXAMPLE)?;
    Ok(0)
}
