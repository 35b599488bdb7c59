//! What every subcommand is given.

use crate::failure::Failure;
use crate::report::diagnostics::Printer;
use crate::site::SiteFile;
use crate::system::{Process, site_file};

pub struct Context<'a> {
    pub process: &'a Process,
    pub printer: &'a Printer,
}

impl Context<'_> {
    pub fn site_file(&self) -> Result<SiteFile, Failure> {
        site_file::find(&self.process.env)?.ok_or_else(site_file::missing)
    }

    pub fn site_file_or_example(&self) -> Result<SiteFile, Failure> {
        Ok(site_file::find(&self.process.env)?.unwrap_or_else(SiteFile::example))
    }
}
