use std::fs;

use crate::frontend::{Frontend, slurm_conf};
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
