//! The options that take only certain words.

use crate::slurm::option_name::Opt;
use crate::slurm::release::Release;

pub const MAIL_TYPES: [&str; 13] = [
    "NONE",
    "BEGIN",
    "END",
    "FAIL",
    "REQUEUE",
    "ALL",
    "INVALID_DEPEND",
    "STAGE_OUT",
    "TIME_LIMIT",
    "TIME_LIMIT_90",
    "TIME_LIMIT_80",
    "TIME_LIMIT_50",
    "ARRAY_TASKS",
];

/// Later releases let a repeated `--mail-type` replace the earlier one, as other options do.
pub fn mail_types_accumulate(release: Release) -> bool {
    release <= Release::V24_11
}

pub fn of(option: Opt) -> Option<&'static [&'static str]> {
    Some(match option {
        Opt::Exclusive => &["user", "mcs", "topo", "exclusive", "oversubscribe", "allocation"],
        Opt::Hint => &["compute_bound", "memory_bound", "multithread", "nomultithread"],
        Opt::MailType => &MAIL_TYPES,
        Opt::OpenMode => &["append", "truncate"],
        _ => return None,
    })
}
