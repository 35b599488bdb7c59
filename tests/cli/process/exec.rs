//! Slurm's command inherits what it would have inherited without the wrapper.

use super::probe::{Probed, Report};

/// Has the wrapper read a script, run `id` and work out a plan, and yet add nothing.
const BUSY_SITE: &str = r#"
[[profiles.busy.rules]]
id = "nobody"
when = { group = "no such group" }
deny = true
"#;

/// Runs the line with `SBATCH` as the probe and then as the wrapper. Returns what both saw.
#[track_caller]
fn inherited(line: &str) -> Report {
    let sandbox = Probed::new();
    sandbox.site(BUSY_SITE);
    let [direct, wrapped] = ["$ROOT/usr/bin/sbatch", "$ROOT/opt/slurmwrap/bin/sbatch.busy"]
        .map(|program| sandbox.report(&line.replace("SBATCH", program)));
    for kind in ["umask", "open", "ignored", "blocked", "argument"] {
        assert_eq!(wrapped.all(kind), direct.all(kind), "{kind} under `{line}`");
    }
    assert_eq!(wrapped.variables(), direct.variables(), "under `{line}`");
    wrapped
}

#[test]
fn the_real_command_keeps_the_pid() {
    let sandbox = Probed::new();
    let pid = sandbox.stdout("echo $$; exec sbatch.tinygpu examples/train.sh");
    assert_eq!(sandbox.take_report().all("pid"), [pid]);
}

#[test]
fn sigpipe_stays_default_or_ignored() {
    let ignored = |how| {
        let report = inherited(&format!("env --{how}-signal=PIPE SBATCH examples/train.sh"));
        report.all("ignored").contains(&"13")
    };
    assert_eq!([ignored("default"), ignored("ignore")], [false, true]);
}

#[test]
fn ignored_and_blocked_signals_stay_so() {
    let signals = "--default-signal --ignore-signal=HUP,CHLD --block-signal=INT,PIPE,TERM";
    let report = inherited(&format!("env {signals} SBATCH examples/train.sh"));
    assert_eq!(report.all("ignored"), [libc::SIGHUP, libc::SIGCHLD].map(|n| n.to_string()));
    assert_eq!(report.all("blocked"), ["2", "13", "15"]);
}

#[test]
fn open_descriptors_stay_open_and_closed_ones_closed() {
    for closed in 0..8 {
        let is_closed = |descriptor: &u8| closed & (1 << descriptor) != 0;
        let closing: String = (0..3).filter(is_closed).map(|fd| format!(" {fd}>&-")).collect();
        let report = inherited(&format!("SBATCH examples/train.sh 7</dev/null{closing}"));
        for descriptor in [0, 1, 2, 7] {
            let is_open = report.all("open").contains(&descriptor.to_string().as_str());
            assert_eq!(is_open, !is_closed(&descriptor), "{descriptor} under{closing}");
        }
    }
}

#[test]
fn handing_on_a_piped_script_neither_opens_nor_closes_a_descriptor() {
    inherited("SBATCH <(cat examples/train.sh) <&-");
    inherited("SBATCH < <(cat examples/train.sh) >&- 2>&-");
    inherited("ulimit -f 64; SBATCH < <(cat examples/train.sh; seq 20000) >&- 2>&-");
    assert!(!inherited("SBATCH <&-").all("open").contains(&"0"));
}

#[test]
fn the_umask_stays() {
    assert_eq!(inherited("umask 137; SBATCH examples/train.sh").all("umask"), ["137"]);
}

#[test]
fn arguments_arrive_byte_for_byte_after_the_commands_full_path() {
    let report = inherited(r"SBATCH -J $'\xff\xfe' examples/train.sh '' $'a\nb' $'\xe9'");
    assert_eq!(
        report.all("argument"),
        ["/usr/bin/sbatch", "-J", "%FF%FE", "examples/train.sh", "", "a%0Ab", "%E9"]
    );
}

#[test]
fn odd_variables_and_exported_functions_arrive_byte_for_byte() {
    let variables = r"$'N\xff=\xe9' EMPTY= a.b=c=d";
    let report =
        inherited(&format!("module() {{ :; }}; export -f module; env {variables} SBATCH --wrap=:"));
    for expected in ["N%FF=%E9", "EMPTY=", "a.b=c=d", "BASH_FUNC_module%25%25=() {  :%0A}"] {
        assert!(report.variables().contains(&expected), "{expected}: {report:?}");
    }
}

#[test]
fn the_environment_keeps_its_order_and_differs_only_by_what_the_dry_run_shows() {
    let sandbox = Probed::new();
    let line = "env Z=1 SLURM_CLUSTERS=tinyfat A=2 sbatch.tinygpu examples/train.sh";
    let changes = serde_json::json!({ "SLURM_CLUSTERS": null, "SLURM_EXPORT_ENV": "ALL" });
    assert_eq!(sandbox.plan(line)["env"], changes);

    let direct = sandbox.report(&line.replace("sbatch.tinygpu", "$ROOT/usr/bin/sbatch"));
    let mut expected = direct.all("variable");
    expected.retain(|variable| *variable != "SLURM_CLUSTERS=tinyfat");
    expected.push("SLURM_EXPORT_ENV=ALL");
    assert_eq!(sandbox.report(line).all("variable"), expected);
}

#[test]
fn the_real_commands_status_and_its_death_by_a_signal_are_the_callers_to_see() {
    let sandbox = Probed::new();
    sandbox.stdout("ln -sf /bin/sh $ROOT/usr/bin/srun");
    let status =
        |code| sandbox.stdout(&format!("SLURM_JOB_ID=1 slurmwrap srun -c '{code}'; echo $?"));
    assert_eq!([status("exit 42"), status("kill -TERM $$")], ["42", "143"]);
}
