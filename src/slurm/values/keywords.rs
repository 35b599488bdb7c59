//! The words of the options that take only certain words.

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

pub const HINTS: [&str; 4] = ["compute_bound", "memory_bound", "multithread", "nomultithread"];
pub const OPEN_MODES: [&str; 2] = ["append", "truncate"];
pub const SHARING_MODES: [&str; 6] =
    ["user", "mcs", "topo", "exclusive", "oversubscribe", "allocation"];

/// Later releases let a repeated `--mail-type` replace the earlier one, as other options do.
pub fn mail_types_accumulate(release: Release) -> bool {
    release <= Release::V24_11
}
