//! `slurm.release`, and the reading of a site that names none.

use serde_json::Value;

use crate::support::Sandbox;

fn site(release: Option<&str>, profile: &str) -> Sandbox {
    let release = release.map(|release| format!("slurm.release = '{release}'\n"));
    Sandbox::with_site(&format!("{}[profiles.p]\n{profile}", release.unwrap_or_default()))
}

fn value(release: Option<&str>, line: &str, option: &str) -> Value {
    site(release, "").plan(line)["components"][0]["options"][option]["value"].clone()
}

#[test]
fn no_release_and_an_unknown_one_are_read_as_the_newest() {
    let line = "sbatch.p --mail-type=END --mail-type=FAIL --wrap=true";
    for (release, expected) in [
        (Some("20.11"), "END,FAIL"),
        (Some("24.11.5"), "END,FAIL"),
        (Some("26.05"), "FAIL"),
        (Some("31.05"), "FAIL"),
        (None, "FAIL"),
    ] {
        assert_eq!(value(release, line, "mail-type"), expected, "{release:?}");
    }
}

#[test]
fn without_a_release_the_options_of_every_release_are_known() {
    let line = "sbatch.p --power=level --segment=2 --wrap=true";
    let known = |release| ["power", "segment"].map(|name| !value(release, line, name).is_null());
    assert_eq!(
        [None, Some("22.05"), Some("26.05")].map(known),
        [[true, true], [true, false], [false, true]]
    );
}

#[test]
fn a_default_that_the_release_lacks_is_not_added() {
    let added = |release| site(release, "defaults.segment = 2").added("sbatch.p --wrap=true");
    assert_eq!([Some("22.05"), Some("24.11")].map(added), ["", "--segment=2"]);
}

#[test]
fn without_a_release_a_job_is_not_rejected_for_what_only_a_newer_one_reads() {
    let findings = |release, line| {
        site(release, "rules = [{ id = 'cap', max = { job.cpus = 4 } }]").findings(line)
    };
    let newer_variable = "SLURM_CPUS_PER_TASK=8 srun.p true";
    let older_variable = "SRUN_CPUS_PER_TASK=8 srun.p true";
    for (release, expected) in
        [(None, ["", ""]), (Some("22.05"), ["", "cap"]), (Some("26.05"), ["cap", ""])]
    {
        let found = [newer_variable, older_variable].map(|line| findings(release, line));
        assert_eq!(found, expected, "{release:?}");
    }
    assert_eq!(findings(None, "SRUN_CPUS_PER_TASK=8 SLURM_CPUS_PER_TASK=8 srun.p true"), "cap");
}

#[test]
fn a_call_that_might_run_keeps_its_route() {
    let sandbox = site(None, "cluster = 'far'\nrequire-gpu = true");
    for line in [
        "srun.p --mpi=list --mpi=none -G1 true",
        "srun.p --cpu-bind=help --cpu-bind=none -G1 true",
        "sbatch.p --hint=help --threads-per-core=1 -G1 --wrap=true",
        "sbatch.p --hint=help --wrap=true",
        "srun.p --plugin-option --help true",
        "srun.p --plugin-flag not-on-path --version",
    ] {
        let plan = sandbox.plan(line);
        assert_eq!([&plan["verdict"], &plan["added"][0]], ["run", "--clusters=far"], "{line}");
    }
    let dropped_hint = "sbatch.p --hint=help --threads-per-core=1 --wrap=true";
    assert_eq!(sandbox.plan(dropped_hint)["verdict"], "reject");
    for line in
        ["srun.p --mpi=none --mpi=list", "srun.p --cpu-bind=help", "sbatch.p --help --unknown"]
    {
        assert_eq!(sandbox.added(line), "", "{line}");
    }
}
