//! The process under load and inside jobs, and the site file's place under /etc.

mod chains;
mod piped_scripts;
mod system_site_file;
