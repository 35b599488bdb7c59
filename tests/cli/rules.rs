//! The rule language and `extends`.

use crate::support::Sandbox;

/// Whether a rule with these keys fires for each line's options.
#[track_caller]
fn assert_fires(keys: &str, cases: &[(&str, bool)]) {
    let sandbox = Sandbox::with_site(&format!(
        "[profiles.p]\npartitions.marked.default = true\ndefaults.qos = 'given'\n[[profiles.p.rules]]\nid = 'r'\n{keys}"
    ));
    for (options, fires) in cases {
        let findings = sandbox.findings(&format!("A=a EMPTY= sbatch.p {options} --wrap=x"));
        assert_eq!(findings.split(' ').any(|id| id == "r"), *fires, "{keys}: {options}");
    }
}

#[test]
fn a_rule_applies_if_all_of_when_match_and_not_all_of_unless() {
    let keys = "deny = true\nwhen = { account = 'a*', hold = true }\nunless = { comment = ['x', 'y?'], ntasks = 2 }";
    assert_fires(
        keys,
        &[
            ("-A ab -H", true),
            ("-A ab", false),
            ("-A b -H", false),
            ("-A a -H -n2", true),
            ("-A a -H -n2 --comment=yz", false),
        ],
    );
}

#[test]
fn quantities_compare_by_value() {
    assert_fires(
        "deny = true\nwhen.time = '1-0'",
        &[("-t 1440", true), ("-t 23:59:01", true), ("-t 1439", false)],
    );
    assert_fires(
        "deny = true\nwhen.mem = { min = '1G', max = '2G' }",
        &[("--mem=1024", true), ("--mem=2049M", false), ("--mem=0", false), ("", false)],
    );
    assert_fires(
        "max.mem = '2G'",
        &[
            ("--mem=0", true),
            ("--mem=2G", false),
            ("--mem-per-cpu=9G", false),
            ("--mem=lots", false),
        ],
    );
    assert_fires("min.time = '0:10:00'", &[("-t 9", true), ("-t 0", false), ("", false)]);
}

#[test]
fn doubt_never_rejects() {
    assert_fires(
        "deny = true\nunless.time = { max = '1:00:00' }",
        &[("-t 61", true), ("-t soon", false)],
    );
    assert_fires("deny = true\nunless.partition = 'a'", &[("", true), ("--reservation=r", false)]);
    assert_fires(
        "min.job.gpus-per-node = 4",
        &[("-N2 -G7", true), ("-N2 -G8", false), ("-G2", false), ("--gres=shard:1", false)],
    );
}

#[test]
fn an_empty_value_is_not_set() {
    assert_fires("require = 'account'", &[("-A ''", true), ("-A a", false)]);
    assert_fires("require = ['env.A']", &[("", false)]);
    assert_fires("require = ['env.EMPTY']", &[("", true)]);
}

#[test]
fn a_default_satisfies_require_but_does_not_break_forbid() {
    assert_fires("require = ['qos']", &[("", false)]);
    assert_fires("forbid = ['qos']", &[("", false), ("-q given", true)]);
}

#[test]
fn the_marked_partition_matches_conditions_but_is_not_given() {
    assert_fires(
        "deny = true\nwhen.partition = 'marked'",
        &[("", true), ("-p ''", true), ("-p other", false)],
    );
    assert_fires("require = ['partition']", &[("", true), ("-p marked", false)]);
}

#[test]
fn an_option_that_the_command_lacks_is_not_required() {
    assert_fires("require = ['pty']", &[("", false)]);
}

#[test]
fn checks_apply_if_the_rule_holds_for_some_item_and_allow_wants_every_item() {
    assert_fires("deny = true\nwhen.partition = 'a'", &[("-p b,a", true), ("-p b,c", false)]);
    assert_fires(
        "deny = true\nunless.partition = ['a', 'b']",
        &[("-p b,a", false), ("-p a,c", true)],
    );
    assert_fires(
        "deny = true\nwhen.partition = 'gpu*'\nunless.partition = 'gpu-test'",
        &[("-p gpu-test,cpu", false), ("-p gpu-test,gpu1", true)],
    );
    assert_fires(
        "allow.partition = ['a', 'b']",
        &[("-p a,b", false), ("-p a,c", true), ("", false)],
    );
    assert_fires(
        "allow.job.gpu-type = 'a'",
        &[("-G a:1,b:1", true), ("-G a:1,b:0", false), ("-G1", false)],
    );
}

#[test]
fn the_working_folder_is_where_the_job_will_run() {
    assert_fires(
        "deny = true\nwhen.job.workdir = '*/home/user'",
        &[("", true), ("-D sub/..", true), ("-D sub", false), ("-D /scratch", false)],
    );
}

#[test]
fn a_test_sees_only_its_own_caller_and_one_group_is_enough() {
    let sandbox = Sandbox::with_site(
        r#"profiles.p.rules = [
            { id = "user", when = { user = "guest*" }, deny = true },
            { id = "group", allow = { group = "hpc" } },
            { id = "host", when = { host = "old" }, deny = true },
            { id = "env", forbid = ["env.HOME"] },
        ]
        tests = [
            { run = "srun.p x", groups = ["a", "hpc"] },
            { run = "srun.p x", user = "guest1", groups = ["a"], host = "old.example.org", env.HOME = "/", findings = ["user", "group", "host", "env"] },
        ]"#,
    );
    assert!(
        sandbox
            .stdout("SLURMWRAP_PROFILE=gone SLURM_JOB_ID=7 slurmwrap check")
            .ends_with("2 passed, 0 failed")
    );
}

const FAMILY: &str = r#"
[profiles.child]
extends = "parent"
require-gpu = false
defaults = { mem-per-cpu = "2G", comment = false }
partitions = { a = { max-time = "2:00:00" }, b = { default = true, gpus = { y = 0, z = 1 } } }
rules = [{ id = "own", defaults = { qos = "own" } }, { id = "replaced", forbid = ["hold"] }]

[profiles.parent]
cluster = "c"
hosts = ["*"]
require-gpu = true
defaults = { mem = "1G", comment = "c", account = "a" }
partitions = { a = { default = true, max-time = "1:00:00", gpus = { x = 1 } }, b = { gpus = { w = 1, y = 1 } } }
rules = [{ id = "inherited", defaults = { qos = "inherited" }, forbid = ["nice"] }, { id = "replaced", deny = true }]
"#;

#[test]
fn a_profile_starts_from_the_one_it_extends() {
    let sandbox = Sandbox::with_site(FAMILY);
    assert_eq!(
        sandbox.added("srun.child x"),
        "--clusters=c --qos=own --mem-per-cpu=2G --account=a"
    );
    let cases = [
        ("", ""),
        ("-H --nice", "replaced inherited"),
        ("-G x:1 -t 120", ""),
        ("-G x:1 -t 121", "time-limit"),
        ("-G w:1", ""),
        ("-G y:1", "unknown-gpu-type"),
    ];
    for (options, expected) in cases {
        assert_eq!(sandbox.findings(&format!("srun.child {options} x")), expected, "{options}");
    }
    assert_eq!(sandbox.findings("srun.parent x"), "gpu-required replaced");
    assert_eq!(sandbox.plan("slurmwrap squeue")["profile"], "parent");
}

#[test]
fn case_counts_except_where_slurm_folds_it() {
    assert_fires("allow = { qos = 'Normal', account = 'def-*' }", &[("-q NORMAL -A DEF-x", false)]);
    assert_fires("allow.partition = 'a'", &[("-p A", true)]);
}

#[test]
fn groups_are_told_apart_even_by_an_id_that_ignores_z() {
    let sandbox = Sandbox::with_site("profiles.p.rules = [{ id = 'r', allow.group = 'b' }]");
    sandbox.stdout("printf '#!/bin/sh\\necho a b\\n' >$ROOT/usr/bin/id; chmod +x $ROOT/usr/bin/id");
    assert_eq!(sandbox.findings("srun.p x"), "");
}
