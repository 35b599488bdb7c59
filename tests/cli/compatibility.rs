//! A site file that a release read is read, whole and with the same meaning, by every later one.
//!
//! Each format version has a frozen file that uses all of it, and whose own tests pin its meaning. Never edit one.

use crate::support::{Sandbox, project_file};

#[test]
fn format_1_keeps_its_meaning() {
    let outcome = Sandbox::new()
        .run(&format!("slurmwrap check '{}'", project_file("tests/data/format-1.toml").display()));
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    assert!(outcome.stdout.ends_with("3 profiles; tests: 10 passed, 0 failed\n"), "{outcome:?}");
}
