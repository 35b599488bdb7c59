//! Mistakes that Slurm refuses or silently misreads, whatever the site.
//!
//! The checks run from the file's bytes, through each line's words, to what the options mean. One that
//! finds a line garbled settles it, and the later ones leave it alone, so a mistake gives one finding.

mod ambiguous_time;
mod combinations;
mod conflicts;
mod edit;
mod expansion;
mod file;
mod gpus;
mod missing_value;
mod mistakes;
mod names;
mod paths;
mod pbs;
mod pbs_resources;
mod pbs_variables;
mod rejoin;
mod repairs;
mod shell;
mod spellings;
mod stray;
mod syntax;
mod typography;
mod unread;
mod unread_gpu;
mod unwritable;
mod values;

pub use edit::{insert_line, is_foreign, quoted, with_value, without};
pub use file::empty_script;
pub use gpus::share_without_gpu;
pub use unread_gpu::unread_gpu_request;

use crate::environment::Environment;
use crate::findings::Finding;
use crate::machine::Machine;
use crate::request::{CommandLine, Request, Setting};
use crate::slurm::options::Table;
use mistakes::Mistakes;

/// A new job, and where it is submitted.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    pub request: &'a Request,
    pub line: &'a CommandLine,
    pub table: Table<'a>,
    pub env: &'a Environment,
    pub machine: &'a dyn Machine,
    /// The options that the job gets beside the user's own.
    pub added: &'a [Setting],
    /// Whether it may also get a `--clusters`, under which sbatch checks less.
    pub may_be_routed: bool,
}

/// All are warnings, in the order of their lines.
pub fn findings(submission: Submission<'_>) -> Vec<Finding> {
    let mut mistakes = Mistakes::new(submission.table.possible_releases());
    if let Some(script) = &submission.request.script {
        if file::check(script, &mut mistakes) == file::Text::Unreadable {
            return mistakes.into_findings();
        }
        syntax::check(script, submission.table, &mut mistakes);
        unread::check(script, submission.table, &mut mistakes);
        pbs::check(script, submission, &mut mistakes);
        pbs_variables::check(script, &mut mistakes);
    }
    names::check_command_line(submission, &mut mistakes);
    values::check(submission, &mut mistakes);
    combinations::check(submission, &mut mistakes);
    conflicts::check(submission, &mut mistakes);
    mistakes.into_findings()
}
