//! Which script sbatch will read.

use super::{read, with_script};
use crate::support::Sandbox;

fn with_three_of_one_name() -> Sandbox {
    let sandbox = with_script("#SBATCH -J here");
    sandbox.write("sub/job.sh", "#!/bin/sh\n#SBATCH -J sub\n");
    sandbox.write("/usr/bin/job.sh", "#!/bin/sh\n#SBATCH -J path\n");
    sandbox
}

#[test]
fn a_bare_name_is_sought_under_chdir_and_then_along_path() {
    let sandbox = with_three_of_one_name();
    assert_eq!(read(&sandbox, "sbatch.open job.sh"), "job-name=here");
    assert_eq!(read(&sandbox, "sbatch.open -D sub job.sh"), "chdir=sub job-name=sub");
    assert_eq!(read(&sandbox, "sbatch.open -D none job.sh"), "chdir=none job-name=path");
}

#[test]
fn a_name_that_starts_with_a_dot_or_a_slash_is_opened_as_given() {
    let sandbox = with_three_of_one_name();
    assert_eq!(read(&sandbox, "sbatch.open -D sub ./job.sh"), "chdir=sub job-name=here");
    assert_eq!(read(&sandbox, "sbatch.open -D sub ~/job.sh"), "chdir=sub job-name=here");
}

#[test]
fn a_folder_of_that_name_is_passed_over() {
    let sandbox = with_three_of_one_name();
    sandbox.write("other/job.sh/file", "");
    assert_eq!(read(&sandbox, "cd other; sbatch.open job.sh"), "job-name=path");
}

#[test]
fn a_chdir_directive_plays_no_part() {
    let sandbox = with_three_of_one_name();
    sandbox.write("job.sh", "#!/bin/sh\n#SBATCH -D sub -J here\n");
    assert_eq!(read(&sandbox, "sbatch.open job.sh"), "chdir=sub job-name=here");
}

#[test]
fn stdin_and_pipes_are_read() {
    let sandbox = with_script("#SBATCH -t5");
    for line in [
        "sbatch.open <job.sh",
        "cat job.sh | sbatch.open",
        "cat job.sh | sbatch.open /dev/stdin",
        "sbatch.open <(cat job.sh)",
    ] {
        assert_eq!(read(&sandbox, line), "time=5", "{line}");
    }
}

#[test]
fn a_lone_dash_is_a_file_name() {
    assert_eq!(read(&with_script("#SBATCH -t5"), "sbatch.open - <job.sh"), "");
}

#[test]
fn srun_and_salloc_read_no_script() {
    let sandbox = with_script("#SBATCH -t5");
    assert_eq!(read(&sandbox, "srun.open ./job.sh <job.sh"), "");
    assert_eq!(read(&sandbox, "salloc.open ./job.sh <job.sh"), "");
}
