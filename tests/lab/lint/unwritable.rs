//! An ordinary user's job fails exactly where lint says that its output cannot be written.

use super::claims::final_state;
use super::job::Job;
use super::release_samples::lint_as;
use crate::frontend::{Frontend, release};

fn frontend() -> Frontend {
    let frontend = Frontend::new().of_cluster("tinygpu").as_ordinary_user();
    frontend.stdout("mkdir -p ro/open ro/games && touch ro/log && chmod 555 ro");
    frontend
}

#[test]
fn a_job_fails_until_its_output_leaves_the_unwritable_folder() {
    let frontend = frontend();
    for options in ["-o ro/%j.out", "-o ro/new/%j.out", "-D ro", "-e ro/%j/err"] {
        let script = format!("#!/bin/sh\n#SBATCH {options}\ntrue\n");
        let mut job = Job::new(&frontend, &lint_as(release()), script);
        let finding = job.only("unwritable-folder");
        assert_eq!(final_state(&frontend), "FAILED", "{options}");
        job.apply(&finding);
        job.assert_quiet();
        assert_eq!(final_state(&frontend), "COMPLETED", "{options}");
    }
}

#[test]
fn what_can_be_written_in_such_a_folder_has_no_finding() {
    let frontend = frontend();
    for options in ["-o ro/log -e ro/open/%j.err", "-D ro -o /dev/null", "-o ro/%u/%j.out"] {
        let script = format!("#!/bin/sh\n#SBATCH {options}\ntrue\n");
        Job::new(&frontend, &lint_as(release()), script).assert_quiet();
        assert_eq!(final_state(&frontend), "COMPLETED", "{options}");
    }
}
