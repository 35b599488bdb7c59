//! A default that could clash with another of the user's options is left out only when it does.

use crate::support::Sandbox;

#[track_caller]
fn is_added(default: &str, line: &str) -> bool {
    is_added_at("", default, line)
}

/// `site` has keys for the top of the file.
#[track_caller]
fn is_added_at(site: &str, default: &str, line: &str) -> bool {
    let sandbox = Sandbox::with_site(&format!(
        "version = 1\n{site}\nprofiles.p.defaults = {{ {default} }}\n"
    ));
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
fn the_usual_defaults_are_added_to_an_ordinary_job() {
    let usual = "time = '1:00:00'|mem = '1G'|mem-per-gpu = '1G'|cpus-per-gpu = 4|cpus-per-task = 2|\
        nodes = 1|hint = 'nomultithread'|threads-per-core = 1|ntasks-per-core = 1|exclusive = true";
    for default in usual.split('|') {
        for options in ["--gres=gpu:1 --gres-flags=enforce-binding", "-n4 -G2 -m cyclic"] {
            assert!(is_added(default, &format!("srun.p {options} x")), "{default}, {options}");
        }
        let line = "srun.p -n2 --gpus-per-task=1 x";
        assert!(is_added_at("slurm.release = '26.05'", default, line), "{default}");
    }
}

#[test]
fn a_required_gpu_is_added_in_doubt() {
    for (default, line) in [
        ("gpus-per-task = 1", "sbatch.p --ntasks-per-node=4 job.sh"),
        ("gres = 'gpu:1'", "sbatch.p -n1 --ntasks-per-core=2 job.sh"),
        ("gpus = 1", "sbatch.p -n2 --mincpus=2 job.sh"),
    ] {
        assert!(!is_added(default, line), "{line}");
        assert!(is_added_at("profiles.p.require-gpu = true", default, line), "{line}");
    }
}

#[test]
fn a_default_that_gave_way_is_not_required_of_the_user() {
    let sandbox = Sandbox::with_site(
        "[profiles.p]\ndefaults = { cpus-per-task = 2 }\n\
         rules = [{ id = 'cpus', require = ['cpus-per-task'] }]",
    );
    assert_eq!(sandbox.added("srun.p -n4 --ntasks-per-socket=2 x"), "");
    let outcome = sandbox.run("slurmwrap srun.p -G1 --cpus-per-gpu=2 x");
    assert!(outcome.stderr.contains("is required"), "{outcome:?}");
}

#[test]
fn a_layout_option_keeps_default_sizes_out_but_not_a_default_gpu() {
    for layout in ["--ntasks-per-socket=2", "--mincpus=4", "-O", "-B2:2", "-m plane=2"] {
        let line = format!("srun.p {layout} x");
        for default in ["nodes = 1", "cpus-per-task = 2", "contiguous = true"] {
            assert!(!is_added(default, &line), "{default}, {layout}");
        }
        for default in ["gres = 'gpu:1'", "gpus = 1", "mem = '1G'"] {
            assert!(is_added(default, &line), "{default}, {layout}");
        }
    }
}

#[test]
fn a_default_layout_gives_way_to_any_size_that_it_does_not_need() {
    assert!(is_added("ntasks-per-socket = 2", "srun.p --gres=gpu:1 x"));
    assert!(!is_added("ntasks-per-socket = 2", "srun.p -c2 x"));
    assert!(is_added("ntasks-per-gpu = 2", "srun.p -n4 x"));
    assert!(is_added("gpus-per-socket = 1", "srun.p --sockets-per-node=1 x"));
    let sandbox = Sandbox::with_site("profiles.p.defaults = { mincpus = 2, nodes = 1 }");
    assert_eq!(sandbox.added("srun.p x"), "--nodes=1");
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

#[test]
fn a_time_is_added_beside_a_deadline_only_if_it_surely_fits() {
    let is_added = |options: &str| is_added("time = '1:00:00'", &format!("srun.p {options} x"));
    for deadline in ["now+61minutes", "now+2hours", "NOW+1day", "now+7200", "2200-06-01T12:00"] {
        assert!(is_added(&format!("--deadline={deadline}")), "{deadline}");
    }
    for deadline in [
        "now+30minutes",
        "now+1hour",
        "now+90",
        "16:00",
        "2020-06-01",
        "now+2hours -b now+90minutes",
    ] {
        assert!(!is_added(&format!("--deadline={deadline}")), "{deadline}");
    }
}

#[test]
fn per_gpu_defaults_need_whole_gpus() {
    for default in ["cpus-per-gpu = 2", "mem-per-gpu = '1G'"] {
        for options in ["--gres=gpu:1", "-n4 --ntasks-per-gpu=2"] {
            assert!(is_added(default, &format!("sbatch.p {options} job.sh")), "{options}");
        }
        for options in ["--gres=shard:1", "--gres=mps:50", "--gres=gpu:0"] {
            assert!(!is_added(default, &format!("sbatch.p {options} job.sh")), "{options}");
        }
    }
}

#[test]
fn a_size_gives_way_to_more_gpus_than_its_nodes_hold() {
    let table = "profiles.p.partitions = { four = { gpus = 4 }, eight = { gpus = { a = 8 } } }";
    for default in ["nodes = 1", "ntasks = 1", "ntasks-per-node = 1"] {
        assert!(is_added_at(table, default, "sbatch.p -p four -G4 job.sh"));
        assert!(is_added_at(table, default, "sbatch.p -p eight -G8 job.sh"));
        assert!(!is_added_at(table, default, "sbatch.p -p four -G8 job.sh"));
        assert!(is_added(default, "sbatch.p --gres=gpu:8 job.sh"));
        assert!(!is_added(default, "sbatch.p -G8 job.sh"));
    }
}

#[test]
fn a_default_that_only_some_releases_take_is_added_if_the_site_names_one_of_them() {
    let at = |release: &str| format!("slurm.release = '{release}'");
    assert!(is_added_at(&at("24.11"), "ntasks-per-node = 1", "sbatch.p -G8 job.sh"));
    assert!(!is_added_at(&at("26.05"), "ntasks-per-node = 1", "sbatch.p -G8 job.sh"));
    assert!(is_added_at(&at("22.05"), "gid = 7", "srun.p x"));
    assert!(!is_added("gid = 7", "srun.p x"));
    assert!(is_added("gid = 7", "sbatch.p job.sh"));
    assert!(is_added("extra = 'a'", "srun.p x"));
    assert!(!is_added_at(&at("22.05"), "extra = 'a'", "srun.p x"));
}

#[test]
fn gpus_per_task_need_a_number_of_tasks() {
    for options in ["-n2", "-N2", "-N2 --ntasks-per-node=4"] {
        assert!(is_added("gpus-per-task = 1", &format!("sbatch.p {options} job.sh")), "{options}");
    }
    for options in ["", "-N1-2", "--ntasks-per-node=2"] {
        assert!(!is_added("gpus-per-task = 1", &format!("sbatch.p {options} job.sh")), "{options}");
    }
    let sandbox = Sandbox::with_site("profiles.p.defaults = { gpus-per-task = 1, ntasks = 2 }");
    assert_eq!(sandbox.added("srun.p x"), "--gpus-per-task=1 --ntasks=2");
}

#[test]
fn hosts_from_slurm_hostfile_are_the_users_own() {
    for default in ["nodelist = 'a'", "nodes = 1", "ntasks = 1"] {
        assert!(is_added(default, "srun.p x"));
        assert!(!is_added(default, "SLURM_HOSTFILE=hosts srun.p x"));
    }
}

#[test]
fn x11_needs_a_display_and_no_shell_an_salloc_without_a_command() {
    assert!(is_added("x11 = true", "DISPLAY=:0 srun.p x"));
    assert!(!is_added("x11 = true", "srun.p x"));
    assert!(is_added("no-shell = true", "salloc.p"));
    assert!(!is_added("no-shell = true", "salloc.p x"));
}
