//! Whatever its words, the dry run's line means the same in every shell, and so does a `run:` fix.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::Sandbox;
use crate::support::sandbox::LINKS;

/// Each with the settings that make more characters special at a prompt.
const SHELLS: [(&str, &str); 5] = [
    ("dash", ""),
    ("bash --norc", "set -o history -o histexpand\n: earlier"),
    ("zsh -f", "setopt extended_glob"),
    ("fish --no-config", ""),
    ("tcsh -f", ""),
];

#[rustfmt::skip]
const PRINTABLE: &[&str] = &[
    "'", "\"", "\\", "\\\\", "\\'", "!", "!!", "!$", "a", " ", "$HOME", "$(echo x)", "`echo x`", "$'", "; echo X;",
    "*", "?", "[a-z]", "{a,b}", "~", "=", "=ls", "#", "&", "|", ">x", "(", "^", "%", "%self", "@", "-", "7", "é",
];
const UNPRINTABLE: &[&str] =
    &["\t", "\n", "\r", "\u{1}", "\u{7f}", "\u{1b}[2J", "\u{9b}", "\u{202e}"];

fn piece(choices: &'static [&str]) -> impl Strategy<Value = Vec<u8>> {
    select(choices).prop_map(|piece| piece.as_bytes().to_vec())
}

fn words(piece: impl Strategy<Value = Vec<u8>>) -> impl Strategy<Value = Vec<Vec<u8>>> {
    vec(vec(piece, 0..5).prop_map(|pieces| pieces.concat()), 1..30)
}

/// In Slurm's place is a script that prints its arguments.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::remove_file(sandbox.path("/usr/bin/squeue")).unwrap();
    let script = sandbox.write("/usr/bin/squeue", "#!/bin/sh\nprintf '%s\\0' \"$@\"\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    sandbox
}

#[track_caller]
fn assert_all_shells_agree(sandbox: &Sandbox, words: &[Vec<u8>]) {
    let call = |option: Option<&str>| {
        let mut command = sandbox.command(sandbox.path(LINKS).join("squeue.tinygpu"));
        command.args(option).arg("--").args(words.iter().map(|word| OsStr::from_bytes(word)));
        command.assert().success().get_output().stdout.clone()
    };
    let wrapped = call(None);
    assert!(wrapped.ends_with(&[words.join(&0), vec![0]].concat()));
    let line = String::from_utf8(call(Some("--dry-run"))).unwrap();
    assert!(!line.trim_end_matches('\n').contains(char::is_control), "{line:?}");
    for (shell, settings) in SHELLS {
        sandbox.write("pasted", format!("{settings}\n{line}"));
        let pasted = sandbox.command("env").args(shell.split(' ')).arg("pasted").output().unwrap();
        assert!(pasted.stdout == wrapped, "{shell} ({settings}) misreads {line}{pasted:?}");
    }
}

#[test]
fn every_shell_reads_the_words_that_the_wrapper_would_have_passed() {
    let sandbox = sandbox();
    for word in [r"a\'; echo X; \'", "a!b", "%self", "a\\", "a\tb", "a\n"] {
        assert_all_shells_agree(&sandbox, &[word.into()]);
    }
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let any = prop_oneof![4 => piece(PRINTABLE), 1 => piece(UNPRINTABLE), 1 => vec(1..=255_u8, 1)];
    let lines = prop_oneof![words(piece(PRINTABLE)), words(any)];
    let outcome = TestRunner::new(config).run(&lines, |words| {
        assert_all_shells_agree(&sandbox, &words);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_command_to_run_mends_the_file_whatever_its_name() {
    let sandbox = Sandbox::new();
    for name in ["a\tb", "a\nb\n", "a\\\tb", r"a\'!b", "{}\u{1b}%s"] {
        for shell in ["dash", "bash", "zsh", "fish"] {
            sandbox.write(name, "#!/bin/sh\r\ntrue\r\n");
            let lint =
                sandbox.command("slurmwrap").args(["lint", "--json", name]).output().unwrap();
            let report: serde_json::Value = serde_json::from_slice(&lint.stdout).unwrap();
            let fix = report["findings"][0]["fix"].as_str().unwrap().strip_prefix("run: ").unwrap();
            sandbox.command(shell).args(["-c", fix]).assert().success();
            assert_eq!(sandbox.read(name), "#!/bin/sh\ntrue\n", "{shell}: {fix}");
        }
    }
}
