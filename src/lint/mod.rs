//! Mistakes that Slurm refuses or silently misreads, whatever the site.
//!
//! Each folder holds the checks of one subject. A check that finds a line garbled closes that line,
//! and later checks leave it alone, so that one mistake gives one finding.

mod body; // The script's commands.
mod combinations; // Options that are sound by themselves, but not beside each other.
mod file; // The script's bytes, its `#!` line, and the lines that sbatch does not take for directives.
mod foreign; // `#PBS` and `#BSUB` lines.
mod output; // The folders that the job's output goes to.
mod values; // The value of one option.
mod words; // How the words of a line make options.

mod collector;
mod edit;
mod repairs;
mod submission;

pub use combinations::gpus::share_without_gpu;
pub use edit::{insert_line, is_foreign, quoted, with_value, without};
pub use file::shebang::empty_script;
pub use file::unread_gpu::unread_gpu_request;
pub use submission::Submission;

use crate::findings::Finding;
use collector::Collector;

/// The findings are all warnings, and come in the order of their lines.
pub fn findings(submission: Submission<'_>) -> Vec<Finding> {
    let mut findings = Collector::new(submission.table.possible_releases());
    if let Some(script) = &submission.request.script {
        if file::encoding::check(script, &mut findings) == file::encoding::Text::Unreadable {
            return findings.into_findings();
        }
        file::shebang::check(script, &mut findings);
        words::check(script, submission.table, &mut findings);
        file::unread::check(script, submission.table, &mut findings);
        foreign::check(script, submission, &mut findings);
        body::pbs_variables::check(script, &mut findings);
    }
    words::names::check_command_line(submission, &mut findings);
    values::check(submission, &mut findings);
    combinations::check(submission, &mut findings);
    output::check(submission, &mut findings);
    findings.into_findings()
}
