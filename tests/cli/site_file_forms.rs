//! A site file as editors save it, and as nobody should.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::sandbox::SITE_FILE;
use crate::support::{BINARY, EXAMPLE_SITE, Sandbox};

const FULL_SITE: &str = include_str!("../data/format-1.toml");

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let results = |text: &str| {
        Sandbox::with_site(text)
            .run("slurmwrap check; slurmwrap show full; sbatch.full -A x --wrap=x")
    };
    for text in [
        FULL_SITE.to_owned(),
        FULL_SITE.replace("version", "verson"),
        FULL_SITE.replace("\"4:00:00\"", "4:00:00"),
    ] {
        assert_eq!(results(&format!("\u{FEFF}{}", text.replace('\n', "\r\n"))), results(&text));
    }
}

#[test]
fn no_site_file_makes_the_program_panic() {
    let values = [
        "0",
        "-1",
        "99999999999999999999",
        "9223372036854775807",
        "0x10",
        "1.5",
        "nan",
        "true",
        "\"\"",
        "\"*\"",
        "\"0\"",
        "\"full\"",
        "\"é\\u001b\"",
        "\"99999999999999999999-0\"",
        "\"99999999999999999999T\"",
        "12:00:00",
        "24:00",
        "[]",
        "[[]]",
        "[{}]",
        "{}",
        "{ min = 0 }",
        "{ job = 1 }",
        "“x”",
        "é",
        "",
    ];
    let edit = (any::<Index>(), select(values.to_vec()), 0..4_u8);
    let cases = (select(vec![EXAMPLE_SITE, FULL_SITE]), prop::collection::vec(edit, 1..4));
    let config = Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let sandbox = Sandbox::new();
    let outcome = TestRunner::new(config).run(&cases, |(site, edits)| {
        let text = edits
            .into_iter()
            .fold(site.to_owned(), |text, (place, value, how)| edited(&text, place, value, how));
        sandbox.write(SITE_FILE, text);
        for args in [
            &["check"][..],
            &["list"],
            &["show", "full"],
            &["srun.full", "-G2", "-t0", "x"],
            &["srun.tinygpu", "--dry-run", "-c99", "x"],
        ] {
            let outcome = sandbox.outcome(sandbox.command(BINARY).args(args));
            prop_assert!([0, 1, 78].contains(&outcome.status), "{args:?}: {outcome:?}");
            prop_assert!(!outcome.stderr.contains('\u{1b}'), "{args:?}: {outcome:?}");
        }
        Ok(())
    });
    outcome.unwrap();
}

/// Mostly swaps one value, which keeps the TOML valid and so reaches the code behind it.
fn edited(text: &str, place: Index, value: &str, how: u8) -> String {
    let starts: Vec<usize> = text.match_indices(" = ").map(|(at, _)| at + 3).collect();
    if starts.is_empty() {
        return text.into();
    }
    let (head, tail) = text.split_at(*place.get(&starts));
    let ends: &[char] = if tail.starts_with(['{', '[']) { &['\n'] } else { &[',', '}', '\n'] };
    let rest = tail.find(ends).and_then(|end| tail.get(end..)).unwrap_or_default();
    if how == 0 { format!("{head}{value}{tail}") } else { format!("{head}{value}{rest}") }
}
