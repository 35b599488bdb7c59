use std::fs;

use crate::frontend::{Frontend, release, slurm_conf};
use crate::support::{project_file, transcript};

#[test]
fn every_kind_of_difference_is_reported_with_its_remedy() {
    let frontend = Frontend::new();
    for cluster in ["tinyfat", "tinygpu"] {
        let conf = fs::read(slurm_conf(cluster)).unwrap();
        frontend.write(&format!("/etc/slurm/{cluster}.conf"), conf);
    }
    let file = project_file("tests/lab/onboarding/live_check.md");
    transcript::check(&file, &frontend, "console lab");
}

#[test]
fn only_a_release_that_is_no_longer_true_is_a_difference() {
    let frontend = Frontend::new();
    let check = |line: &str| {
        frontend.site(&format!("{line}\nprofiles.p.cluster = \"tinygpu\"\n"));
        let outcome = frontend.run("slurmwrap check --live");
        (outcome.status, outcome.stderr)
    };
    let own = release();
    assert_eq!(check(""), (0, String::new()));
    assert_eq!(check(&format!("slurm.release = \"{own}\"")), (0, String::new()));
    for other in ["23.02", "31.05"] {
        let message = format!(
            "slurmwrap: error: the file has release {other}, but sbatch is of {own}\n  \
             = help: under [slurm], write release = \"{own}\"\n"
        );
        assert_eq!(check(&format!("slurm.release = \"{other}\"")), (1, message));
    }
}
