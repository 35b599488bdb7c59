//! The script's commands, as far as they concern the scheduler. ShellCheck covers the rest.

pub mod pbs_variables;
pub mod shell;
