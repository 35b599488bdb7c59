//! A default that could clash with another of the user's options is left out only when it does.

use crate::support::Sandbox;

#[track_caller]
fn is_added(default: &str, line: &str) -> bool {
    let sandbox =
        Sandbox::with_site(&format!("version = 1\n[profiles.p]\ndefaults = {{ {default} }}\n"));
    sandbox.write("job.sh", "#!/bin/sh\n");
    sandbox.write("pbs.sh", "#!/bin/sh\n#PBS -q a\n");
    sandbox.write("sub/job.sh", "#!/bin/sh\n");
    !sandbox.added(line).is_empty()
}

#[test]
fn nodes_give_way_to_hosts_and_to_counts_that_need_another_number() {
    assert!(is_added("nodes = 1", "sbatch.p -n8 -G2 job.sh"));
    assert!(!is_added("nodes = 1", "sbatch.p -w a,b job.sh"));
    assert!(!is_added("nodes = 1", "sbatch.p -G2 --gres=gpu:1 job.sh"));
    assert!(!is_added("nodes = 2", "sbatch.p -G1 job.sh"));
}

#[test]
fn tasks_and_gpus_give_way_to_more_nodes_than_they_fill() {
    for default in ["ntasks = 2", "gpus = 2"] {
        assert!(is_added(default, "sbatch.p -N2 job.sh"));
        assert!(!is_added(default, "sbatch.p -N3 job.sh"));
    }
}

#[test]
fn excluded_hosts_give_way_to_named_ones() {
    assert!(is_added("exclude = 'a'", "sbatch.p -N2 job.sh"));
    assert!(!is_added("exclude = 'a'", "sbatch.p -w a job.sh"));
}

#[test]
fn chdir_gives_way_only_if_sbatch_would_then_find_another_script() {
    assert!(is_added("chdir = 'sub'", "sbatch.p ./job.sh"));
    assert!(is_added("chdir = 'sub'", "sbatch.p pbs.sh"));
    assert!(!is_added("chdir = 'sub'", "sbatch.p job.sh"));
}

#[test]
fn a_variable_that_clears_a_flag_is_not_silence() {
    assert!(is_added("overcommit = true", "sbatch.p job.sh"));
    assert!(!is_added("overcommit = true", "SBATCH_OVERCOMMIT=0 sbatch.p job.sh"));
}
