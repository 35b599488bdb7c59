//! Here and not among the tests without Slurm, because `scripts/test` installs mandoc.

use crate::support::{Sandbox, project_file};

#[test]
fn mandoc_has_nothing_to_say_about_the_man_pages() {
    let sandbox = Sandbox::new();
    let pages = ["man/slurmwrap.1", "man/wrappers.toml.5"].map(project_file);
    let outcome = sandbox.outcome(sandbox.command("mandoc").args(["-T", "lint"]).args(pages));
    assert_eq!((outcome.status, outcome.stdout + &outcome.stderr), (0, String::new()));
}
