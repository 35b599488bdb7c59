use crate::frontend::{Frontend, both_routes, wait_until};

fn gpu_counts(printed: &str) -> Vec<usize> {
    printed.lines().map(|devices| devices.split(',').count()).collect()
}

#[test]
fn srun_gets_one_gpu_and_an_hour() {
    let frontend = Frontend::new();
    for site in both_routes() {
        frontend.site(&site);
        assert_eq!(gpu_counts(&frontend.stdout("srun.tinygpu printenv CUDA_VISIBLE_DEVICES")), [1]);
        let job =
            frontend.job("tinygpu", &frontend.stdout("srun.tinygpu -p v100 printenv SLURM_JOB_ID"));
        assert_eq!(job["TimeLimit"], "01:00:00");
        assert!(job["TresPerNode"].ends_with("gpu:v100:1"), "{job:?}");
    }
}

#[test]
fn steps_in_an_allocation_keep_its_gpus() {
    let frontend = Frontend::new();
    for site in both_routes() {
        frontend.site(&site);
        let steps =
            "srun printenv CUDA_VISIBLE_DEVICES; srun.tinygpu printenv CUDA_VISIBLE_DEVICES";
        assert_eq!(
            gpu_counts(&frontend.stdout(&format!("salloc.tinygpu --gres=gpu:2 sh -c '{steps}'"))),
            [2, 2]
        );
    }
}

#[test]
fn a_suffixed_step_is_rejected_in_a_job_of_another_cluster() {
    let frontend = Frontend::new();
    let outcome = frontend.run("salloc.tinyfat srun.tinygpu echo ran");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""));
    assert!(outcome.stderr.contains("error[inside-other-job]"), "{}", outcome.stderr);
}

#[test]
fn a_shell_attaches_to_a_job_that_is_running_a_step_even_from_a_job_elsewhere() {
    let frontend = Frontend::new();
    for site in both_routes() {
        frontend.site(&site);
        let id = frontend.submit(
            "rm -f busy; sbatch.tinygpu --gres=gpu:1 --wrap='srun sh -c \"touch busy; sleep 600\"'",
        );
        wait_until("the step runs", || frontend.path("busy").exists());
        let node = &frontend.job("tinygpu", &id)["NodeList"];
        let attach =
            format!("srun.tinygpu --pty --jobid {id} printenv SLURMD_NODENAME SLURM_JOB_ID");
        for line in [
            attach.clone(),
            format!("salloc.tinyfat -Q {attach}"),
            format!("salloc -Q -M cudahw2 -p research {attach}"),
        ] {
            let printed = frontend.stdout(&format!("timeout 240 script -qec '{line}' /dev/null"));
            // `script` may echo the end of its own input.
            assert!(
                printed.replace("^@", "").contains(&format!("{node}\r\n{id}")),
                "{line}: {printed:?}"
            );
        }
    }
}

#[test]
fn a_suffixed_step_stays_in_its_job_whatever_else_names_a_cluster() {
    let frontend = Frontend::new();
    for site in both_routes() {
        frontend.site(&site);
        let in_job = |step: &str| {
            frontend.run(&format!("salloc.tinygpu -p v100 sh -c '{step} printenv SLURMD_NODENAME'"))
        };
        assert_eq!(in_job("SLURM_CLUSTERS=tinyfat srun.tinygpu").stdout, "tg071\n");
        assert!(in_job("srun.tinygpu -M tinyfat").stderr.contains("error[cluster-conflict]"));
    }
}

#[test]
fn slurm_folds_the_case_of_an_account_and_a_qos() {
    let frontend = Frontend::new();
    let job = frontend
        .job("tinyfat", &frontend.stdout("srun.tinyfat -A ROOT -q NORMAL printenv SLURM_JOB_ID"));
    assert_eq!([&job["Account"], &job["QOS"]], ["root", "normal"]);
}
