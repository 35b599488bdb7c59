//! Real jobs of a user who is not root, and whom Slurm and the file system therefore check.

use crate::frontend::{Frontend, ORDINARY_USER, both_routes};

const REPORT: &str = "#!/bin/sh\necho $(id -un) $SLURM_CLUSTER_NAME $SLURM_JOB_PARTITION $SLURM_GPUS_ON_NODE $MARK\n";

fn frontend() -> Frontend {
    with_report(Frontend::new())
}

fn with_report(frontend: Frontend) -> Frontend {
    let frontend = frontend.as_ordinary_user();
    frontend.write("report", REPORT);
    frontend.stdout("chmod +x report");
    frontend
}

#[test]
fn sbatch_runs_a_job_that_starts_from_a_login_and_whose_step_sees_its_exports() {
    let frontend = frontend();
    frontend.write(
        "job.sh",
        "#!/bin/sh -e\n#SBATCH --gres=gpu:a100:2\necho $SHELL\n./report\nMARK=script srun ./report\n",
    );
    for site in both_routes() {
        frontend.site(&site);
        let id = frontend.submit("MARK=frontend sbatch.tinygpu job.sh");
        assert_eq!(
            frontend.output("tinygpu", &id),
            "/bin/bash\ngames tinygpu a100 2\ngames tinygpu a100 2 script"
        );
        assert!(frontend.job("tinygpu", &id)["UserId"].starts_with(ORDINARY_USER));
    }
}

#[test]
fn srun_runs_a_job_with_the_default_gpu() {
    let frontend = frontend();
    for site in both_routes() {
        frontend.site(&site);
        assert_eq!(frontend.stdout("srun.tinygpu -p v100 ./report"), "games tinygpu v100 1");
    }
}

#[test]
fn salloc_runs_plain_and_suffixed_steps() {
    let frontend = frontend();
    for site in both_routes() {
        frontend.site(&site);
        let steps = "sh -ec 'srun ./report; srun.tinygpu ./report'";
        assert_eq!(
            frontend.stdout(&format!("salloc.tinygpu --gres=gpu:a100:2 {steps}")),
            "games tinygpu a100 2\ngames tinygpu a100 2"
        );
    }
}

#[test]
fn only_root_reconfigures_a_controller_and_jobs_run_straight_afterwards() {
    let frontend = with_report(Frontend::alone());
    assert_ne!(frontend.run("scontrol.tinygpu reconfigure").status, 0);
    frontend.reconfigure("tinygpu");
    assert_eq!(frontend.stdout("srun.tinygpu ./report"), "games tinygpu work 1");
}
