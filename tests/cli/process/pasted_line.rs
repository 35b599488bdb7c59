//! Pasted into bash, the dry run's line does what the wrapper would have done.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::probe::Probed;
use crate::support::sandbox::LINKS;

const HOSTILE: &[&str] = &[
    "'",
    "\"",
    "\\",
    " ",
    "\t",
    "\n",
    "\r",
    "$HOME",
    "$(echo x)",
    "`echo x`",
    "$'",
    "!!",
    "*",
    "?",
    "[a-z]",
    "{a,b}",
    "{1..3}",
    "~",
    "=",
    "a=~",
    "#",
    ";",
    "&",
    "|",
    ">x",
    "(",
    "%s",
    "-",
    "7",
    "\u{1}",
    "\u{7f}",
    "\u{1b}[2J",
    "\u{9b}",
    "\u{202e}",
    "é",
];

fn word() -> impl Strategy<Value = Vec<u8>> {
    let known = select(HOSTILE).prop_map(|piece| piece.as_bytes().to_vec());
    vec(prop_oneof![3 => known, 1 => vec(1..=255_u8, 1)], 0..4).prop_map(|pieces| pieces.concat())
}

#[test]
fn any_words_reach_slurm_the_same_by_the_line_as_by_the_wrapper() {
    let sandbox = Probed::new();
    let call = |option: Option<&str>, words: &[Vec<u8>]| {
        let mut command = sandbox.command(sandbox.path(LINKS).join("sbatch.tinygpu"));
        command.args(option).arg("examples/train.sh");
        let done = command.args(words.iter().map(|word| OsStr::from_bytes(word))).assert();
        String::from_utf8(done.success().get_output().stdout.clone()).unwrap()
    };
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&vec(word(), 1..24), |words| {
        call(None, &words);
        let wrapped = sandbox.take_report();
        prop_assert_eq!(wrapped.all("argument").len(), 5 + words.len());

        let line = call(Some("--dry-run"), &words);
        prop_assert!(!line.trim_end_matches('\n').contains(char::is_control), "{line:?}");
        // As at a prompt, where `!` would recall history.
        sandbox.write("pasted", format!("set -o history -o histexpand\n: earlier\n{line}"));
        let pasted = sandbox.report("bash pasted");
        prop_assert_eq!(pasted.all("argument"), wrapped.all("argument"));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn only_what_some_shell_would_misread_leaves_the_quotes() {
    let sandbox = Probed::new();
    let words = r#"%j.out 'a b' "it's" 'echo \$HOME \"\n' 'a!b' 'a\'"#;
    let line = sandbox.stdout(&format!("sbatch.tinygpu --dry-run examples/train.sh {words}"));
    let quoted = r#" %j.out 'a b' 'it'\''s' 'echo \$HOME \"\n' 'a'\!'b' 'a'\\''"#;
    assert!(line.ends_with(quoted), "{line}");
}

#[test]
fn the_line_makes_the_same_changes_to_the_environment() {
    let sandbox = Probed::new();
    let in_job = "export SLURM_JOB_ID=1 SLURM_NTASKS=2 SLURM_CLUSTERS=a SLURMWRAP_PROFILE=tinyfat";
    let [wrapped, pasted] = [
        "sbatch.tinygpu examples/train.sh",
        r#"eval "$(sbatch.tinygpu --dry-run examples/train.sh)""#,
    ]
    .map(|line| sandbox.report(&format!("{in_job}; {line}; exit")));
    assert!(pasted.variables().contains(&"SLURMWRAP_PROFILE=tinygpu"), "{pasted:?}");
    assert_eq!(pasted.variables(), wrapped.variables());
}
