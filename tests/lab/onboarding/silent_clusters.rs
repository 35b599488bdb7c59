use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::controllers::Standalone;
use crate::frontend::{Frontend, release};
use crate::support::sandbox::{Outcome, Sandbox};

fn failure(stderr: &str) -> Outcome {
    Outcome { status: 1, stdout: String::new(), stderr: stderr.into() }
}

#[test]
fn a_cluster_that_the_database_does_not_know_is_named_and_no_file_is_printed() {
    assert_eq!(
        Frontend::new().run("slurmwrap init --clusters=tinygpu,woody,tinyfat"),
        failure(
            "slurmwrap: error: cluster woody does not answer: scontrol: error: No cluster 'woody' known by database.\n  \
             = help: for the others alone, use --clusters=tinygpu,tinyfat\n"
        )
    );
}

#[test]
fn a_controller_that_is_down_is_an_error_in_slurms_words() {
    let mut frontend = Frontend::new();
    Standalone::configure(&mut frontend, "down", "node", "MessageTimeout=2\n");
    let space = if release() < "26.05" { " " } else { "" };
    assert_eq!(
        frontend.run("slurmwrap init"),
        failure(&format!(
            "slurmwrap: error: the local cluster does not answer: slurm_load_ctl_conf error:{space}\
             Unable to contact slurm controller (connect failure)\n"
        ))
    );
}

/// It needs no Slurm, but takes too long for the quick tests.
#[test]
fn a_command_that_hangs_is_stopped() {
    let sandbox = Sandbox::new();
    fs::remove_file(sandbox.path("/usr/bin/scontrol")).unwrap();
    let probe = sandbox.write("/usr/bin/scontrol", "#!/bin/sh\nexec sleep 1000\n");
    fs::set_permissions(probe, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(
        sandbox.run("slurmwrap init --clusters=a,b"),
        failure(
            "slurmwrap: error: cluster a does not answer: scontrol was stopped after 30 seconds\n\
             slurmwrap: error: cluster b does not answer: scontrol was stopped after 30 seconds\n"
        )
    );
}
