//! The program as its users call it, with no Slurm and no root.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod lint;
mod onboarding;
mod process;
mod reading;
mod shells;
mod transcripts;
