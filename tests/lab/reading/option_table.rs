//! `options.tsv` has what the installed commands have.
//!
//! Every probe ends in a word that getopt finds ambiguous, so no command gets as far as acting.

use std::collections::BTreeSet;

use super::bench::Bench;
use super::cases::Case;
use super::table::{self, Arity};
use crate::frontend::slurm_conf;
use crate::support::sandbox::COMMANDS;

/// All that the command printed, and whether it succeeded.
fn answer(bench: &Bench, command: &'static str, words: &[&str]) -> (String, bool) {
    let args = words.iter().map(|word| word.to_string()).collect();
    let mut case = Case { command, args, ..Case::default() };
    // Without a database, sreport reads no options and sacct prints no help.
    let needs_database = command == "sreport" || words == ["--help"];
    case.env.extend(needs_database.then(|| ("SLURM_CONF".into(), slurm_conf("tinyfat"))));
    let output = bench.run(&format!("/usr/bin/{command}"), &[], &case);
    (
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        output.status.success(),
    )
}

/// `None` if there is no such option. `with_value` is the option with `@` attached.
fn arity(bench: &Bench, command: &'static str, bare: &str, with_value: &str) -> Option<Arity> {
    let (alone, succeeded) = answer(bench, command, &[bare, "--=first", "--=second"]);
    let refusals = ["invalid option --", "unrecognized option", &format!("'{bare}' is ambiguous")];
    if refusals.iter().any(|refusal| alone.contains(refusal)) {
        return None;
    }
    let (attached, _) = answer(bench, command, &[with_value, "--=first"]);
    // A letter such as -V prints and exits before the `@` is seen. A long name refuses it first.
    let only_prints = succeeded && attached == alone && !bare.starts_with("--");
    Some(
        if only_prints
            || ["allow an argument", "option -- '@'"].iter().any(|text| attached.contains(text))
        {
            Arity::None
        } else if alone.contains("'--=first' is ambiguous") {
            Arity::Optional
        } else {
            Arity::Required
        },
    )
}

/// Collects every fault, so that one run shows them all.
fn check_each_command(faults: impl Fn(&Bench, &'static str) -> Vec<String>) {
    let bench = Bench::new("");
    let named = |command| {
        faults(&bench, command).into_iter().map(move |fault| format!("{command} {fault}"))
    };
    let all: Vec<_> = COMMANDS.into_iter().flat_map(named).collect();
    assert!(all.is_empty(), "{}", all.join("\n"));
}

#[test]
fn no_long_name_is_missing() {
    check_each_command(|bench, command| {
        // The empty name is a prefix of them all.
        let (complaint, _) = answer(bench, command, &["--="]);
        let (_, list) = complaint.lines().next().unwrap().split_once("possibilities:").unwrap();
        let names =
            list.split_whitespace().map(|name| name.trim_matches('\'').trim_start_matches("--"));
        names.filter(|name| table::find(command, name).is_none()).map(String::from).collect()
    });
}

#[test]
fn each_long_name_exists_and_takes_what_the_table_says() {
    check_each_command(|bench, command| {
        let rows = table::rows(command).filter(|row| !row.long.is_empty());
        rows.filter_map(|row| {
            let word = format!("--{}", row.long);
            let theirs = arity(bench, command, &word, &format!("{word}=@"));
            (Some(row.arity) != theirs).then(|| format!("{word} is {theirs:?}"))
        })
        .collect()
    });
}

#[test]
fn each_letter_is_known_exactly_where_the_table_has_it() {
    check_each_command(|bench, command| {
        let letters = ('a'..='z').chain('A'..='Z').chain('0'..='9');
        letters
            .filter_map(|letter| {
                let ours = table::rows(command).find(|row| row.letter == Some(letter));
                let theirs = arity(bench, command, &format!("-{letter}"), &format!("-{letter}@"));
                let expected = match (command, letter, ours) {
                    // Slurm's own slips. sshare dies of its -q, which looks like taking a value, and
                    // sbcast's getopt gives two letters another arity than their long names.
                    ("sshare", 'q', Some(_)) => Some(Arity::Required),
                    ("sbcast", 'w', Some(_)) => Some(Arity::Required),
                    ("sbcast", 'Z', Some(_)) => Some(Arity::None),
                    _ => ours.map(|row| row.arity),
                };
                (expected != theirs).then(|| format!("-{letter} is {theirs:?}"))
            })
            .collect()
    });
}

#[test]
fn each_letter_stands_for_the_name_beside_it_in_the_help() {
    check_each_command(|bench, command| {
        let (help, _) = answer(bench, command, &["--help"]);
        let pairs = help.lines().filter_map(|line| {
            let (letter, rest) = line.trim().strip_prefix('-')?.split_at_checked(1)?;
            let long =
                rest.trim_start_matches([',', ' ']).trim_start_matches("or ").strip_prefix("--")?;
            let row = table::find(command, long.split(['=', '[', ' ', ':', ',', '\t']).next()?)?;
            Some((letter.chars().next()?, row))
        });
        let wrong = pairs.filter(|(letter, row)| row.letter != Some(*letter));
        wrong.map(|(letter, row)| format!("--{} is -{letter}", row.long)).collect()
    });
}

#[test]
fn no_variable_outside_the_table_sets_an_option() {
    let bench = Bench::new("");
    for line in ["sbatch job.sh", "srun true", "salloc true"] {
        let plain = Case::of(line, "");
        let program = std::fs::read(format!("/usr/bin/{}", plain.command)).unwrap();
        let program = String::from_utf8_lossy(&program);
        let names: BTreeSet<_> = program
            .split(|c: char| !(c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_'))
            .filter(|name| {
                ["SBATCH_", "SALLOC_", "SRUN_", "SLURM"].iter().any(|start| name.starts_with(start))
            })
            .collect();
        assert!(names.len() > 40, "{names:?}");
        let usual = bench.slurm(&plain).unwrap();
        let unlisted = names
            .into_iter()
            .filter(|name| table::rows(plain.command).all(|row| !row.variables.contains(name)));
        let setters: Vec<_> = unlisted
            .filter(|name| !name.starts_with("SLURM_CONF"))
            .filter(|name| {
                let case = Case { env: vec![(name.to_string(), "1".into())], ..plain.clone() };
                bench.slurm(&case).is_ok_and(|dumps| dumps != usual)
            })
            .collect();
        // The nodes of the job that a step is in, which no option stands for.
        let expected: &[&str] = if plain.command == "srun" { &["SLURM_JOB_NODELIST"] } else { &[] };
        assert_eq!(setters, expected, "{line}");
    }
}
