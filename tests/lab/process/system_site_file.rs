//! Which site file is read. These tests need a mount namespace, to decide what /etc has.

use crate::frontend::Frontend;
use crate::support::sandbox::{Outcome, SITE_FILE};
use crate::support::{BINARY, Sandbox, project_file, transcript};

/// A site file at every place, each of which gives jobs its own comment.
fn with_every_place() -> Frontend {
    let frontend = Frontend::new();
    for (place, file) in [
        ("named", "named.toml"),
        ("system", SITE_FILE),
        ("beside", "app/etc/slurmwrap/wrappers.toml"),
        ("own", ".config/slurmwrap/wrappers.toml"),
    ] {
        frontend.write(file, format!("profiles.here.defaults.comment = '{place}'"));
    }
    frontend.stdout(&format!(
        "install -D {BINARY} app/bin/slurmwrap && cp /etc/passwd /etc/group /etc/hosts $ROOT/etc && chmod -R a+rX $ROOT"
    ));
    frontend
}

fn submit(sandbox: &Sandbox, prefix: &str) -> Outcome {
    let line = format!("{prefix} app/bin/slurmwrap sbatch.here --parsable --hold --wrap=true");
    sandbox.run(&format!(
        "unset SLURMWRAP_CONFIG; unshare --mount sh -c \"mount --bind $ROOT/etc /etc && {line}\""
    ))
}

/// The lab hides this machine's own site file, which would come first.
#[test]
fn the_first_place_that_has_a_file_decides() {
    transcript::check(&project_file("tests/lab/process/site_file.md"), &Sandbox::new(), "console");
}

#[test]
fn only_the_variable_comes_before_it() {
    let frontend = with_every_place();
    for (prefix, place) in [("", "system"), ("SLURMWRAP_CONFIG=named.toml", "named")] {
        let outcome = submit(&frontend, prefix);
        assert_eq!(outcome.status, 0, "{outcome:?}");
        assert_eq!(frontend.job("tinyfat", outcome.stdout.trim())["Comment"], place);
    }
}

#[test]
fn one_that_the_user_may_not_read_is_an_error_and_no_reason_to_take_the_next() {
    for closed in [SITE_FILE, "/etc/slurmwrap"] {
        let frontend = with_every_place();
        frontend.stdout(&format!("chmod go= $ROOT{closed}"));
        let outcome = submit(&frontend, "setpriv --reuid=65534 --regid=65534 --clear-groups");
        let stderr = format!(
            "sbatch.here: error: cannot read the site file {SITE_FILE}: Permission denied\n"
        );
        assert_eq!(outcome, Outcome { status: 78, stdout: String::new(), stderr });
    }
}
