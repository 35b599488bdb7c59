//! A job that submits a job is no loop, and is still under the wrapper.

use crate::frontend::{Frontend, wait_until};

/// Nothing but the wrapper gives these jobs their comment.
const SITE: &str = r#"
[profiles.chain]
cluster = "tinyfat"
defaults = { comment = "wrapped" }
"#;

const LINK: &str = r#"#!/bin/sh
echo "$1 $(/usr/bin/squeue -h -j "$SLURM_JOB_ID" -o %k)" >>log
if [ "$1" -lt "$2" ]; then sbatch.chain link.sh $(($1 + 1)) "$2" 2>>log || echo end >>log; else echo end >>log; fi
"#;

fn assert_chain_of(length: usize, frontend: &Frontend) {
    frontend.site(SITE);
    frontend.write("link.sh", LINK);
    frontend.write("log", "");
    frontend.submit(&format!("sbatch.chain link.sh 1 {length}"));
    let log = || frontend.read("log");
    // Each job has the whole time limit to itself.
    for count in 1..=length + 1 {
        wait_until("the next job runs", || {
            log().lines().count() >= count || log().ends_with("end\n")
        });
    }
    let expected: String = (1..=length).map(|number| format!("{number} wrapped\n")).collect();
    assert_eq!(log(), expected + "end\n");
}

#[test]
fn fifty_jobs_each_submit_the_next() {
    assert_chain_of(50, &Frontend::new());
}

#[test]
fn a_script_as_the_real_command_passes_on_to_a_job_that_submits_again() {
    let frontend = Frontend::new();
    frontend.write("staged", "#!/bin/sh\necho called >>calls\nexec /usr/bin/sbatch \"$@\"\n");
    frontend.stdout("install -D staged $ROOT/usr/bin/sbatch");
    assert_chain_of(3, &frontend);
    assert_eq!(frontend.read("calls"), "called\n".repeat(3));
}

#[test]
fn a_script_as_the_real_srun_passes_on_to_a_step_that_starts_a_step() {
    let frontend = Frontend::new();
    frontend.write("staged", "#!/bin/sh\necho called\nexec /usr/bin/srun --overlap \"$@\"\n");
    frontend.stdout("install -D staged $ROOT/usr/bin/srun");
    let printed = frontend.stdout("srun.tinyfat srun.tinyfat srun.tinyfat printenv SLURM_STEP_ID");
    assert_eq!(printed, "called\ncalled\ncalled\n2");
}
