//! No input makes the wrapper crash, run away or talk to the terminal.

use std::process::{Command, Stdio};

use super::check_transcript;
use crate::support::{BINARY, Sandbox};

#[test]
fn what_is_past_a_limit_gets_a_short_refusal() {
    check_transcript("limits");
}

#[test]
fn no_number_overflows_or_wraps_round_into_an_allowed_one() {
    let sandbox = Sandbox::with_site(concat!(
        include_str!("../../../wrappers.toml"),
        include_str!("../../../fuzz/strict_profile.toml")
    ));
    let amounts = [
        "-N#",
        "-n# -c#",
        "-G# --cpus-per-gpu=#",
        "-N# --gres=gpu:#k",
        "-n# --gpus-per-task=#",
        "-G# --ntasks-per-gpu=# --mem-per-gpu=#T",
        "-N# --ntasks-per-node=# -c# --mem-per-cpu=#T",
        "--mem=#T -t#-#:#:#",
        "--array=0-#,1-#:2",
    ];
    for number in [1 << 31, 1 << 32, 1 << 63, u64::MAX.into(), 1 << 64, u128::MAX] {
        for options in amounts.map(|options| options.replace('#', &number.to_string())) {
            // The tests' build checks for overflow, so one would leave no report.
            let findings = sandbox.findings(&format!("sbatch.strict {options} --wrap=true"));
            assert!(findings.contains("most"), "{options}: {findings}");
        }
    }
    assert_eq!(sandbox.findings("sbatch.tinygpu -G1 -t 35791395:00:00 --wrap=true"), "time-limit");
    assert_eq!(sandbox.findings("sbatch.tinygpu -N1 -G4294967297 --wrap=true"), "gpu-count");
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let sandbox = Sandbox::new();
    let evil = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\u{8}";
    let script = format!(
        "#!/bin/sh\n#SBATCH -J '{evil}' --gres='gpu:{evil}:1' -t '{evil}' -M '{evil}'\n#SBATCH {evil}\n"
    );
    sandbox.write(&format!("job{evil}"), script);
    sandbox.write(&format!("site{evil}"), format!("[profiles.{evil}]"));
    for line in [
        "sbatch.tinygpu job*",
        "sbatch.tinygpu --dry-run job*",
        "sbatch.tinygpu --dry-run=json job*",
        "sbatch.cpeg655 --dry-run job*",
        "sbatch.tinygpu --dry-run=$EVIL",
        "sbatch.graham -A $EVIL --wrap=true",
        "slurmwrap sbatch.$EVIL job*",
        "slurmwrap $EVIL",
        "SLURMWRAP_DRY_RUN=$EVIL squeue.tinygpu",
        "SLURMWRAP_CONFIG=$(echo site*) squeue.tinygpu",
    ] {
        let printed = sandbox.run(&format!("EVIL='{evil}'; {line} 2>&1")).stdout;
        assert!(printed.contains("2J"), "`{line}` does not quote it: {printed}");
        let is_obeyed = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        assert!(!printed.contains(is_obeyed), "`{line}`: {printed:?}");
    }
}

#[test]
fn a_closed_or_full_stream_causes_no_panic() {
    check_transcript("streams");
}

#[test]
fn a_pipe_without_a_reader_ends_it_quietly() {
    for (handling, status) in [("--default-signal=PIPE", None), ("--ignore-signal=PIPE", Some(0))] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = Command::new("env");
        command.args([handling, BINARY, "init", "--example"]).stdin(Stdio::null()).stdout(writer);
        let output = command.output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (status, vec![]), "{handling}");
    }
}
