//! Our limits on a script's directives, each of which costs far more memory than its text.
//!
//! They are checked on the bare text, before any directive is read.

use super::command::Command;
use super::options::{Argument, Installation, Table};
use super::{directives, foreign, words};

const MOST_WORDS: usize = 500_000;
const MOST_MEBIBYTES: usize = 16;

/// Says which limit the script is past. Only the lines in which sbatch looks for directives count.
pub fn exceeded(script: &[u8]) -> Option<String> {
    if script.len() <= MOST_WORDS {
        return None;
    }
    let installation = Installation::default();
    let table = Table::of(Command::Sbatch, &installation);
    let own = words::lines(script).take_while(|line| !line.is_command()).filter_map(|line| {
        Some((
            directives::MARKERS.iter().find_map(|marker| line.text.strip_prefix(*marker))?,
            table,
        ))
    });
    let others = [(&b"#PBS"[..], table.for_pbs()), (b"#BSUB", table.for_bsub())];
    let foreign = foreign::scanned(script).filter_map(|line| {
        others.iter().find_map(|(marker, table)| Some((line.text.strip_prefix(*marker)?, *table)))
    });

    let (mut words_left, mut bytes) = (MOST_WORDS, 0);
    for (text, table) in own.chain(foreign) {
        let fields = text.split(|&byte| words::is_blank(byte)).filter(|field| !field.is_empty());
        let count: usize = fields.take(words_left + 1).map(|field| options_in(field, table)).sum();
        let Some(left) = words_left.checked_sub(count) else {
            return Some(format!(
                "the script's directives have more than the limit of {MOST_WORDS} words"
            ));
        };
        (words_left, bytes) = (left, bytes + text.len());
        if bytes > MOST_MEBIBYTES << 20 {
            return Some(format!(
                "the script's directives are larger than the limit of {MOST_MEBIBYTES} MiB"
            ));
        }
    }
    None
}

/// `-Hkv` counts as three words, and any word as at least one.
fn options_in(field: &[u8], table: Table<'_>) -> usize {
    let mut unquoted = field.iter().filter(|byte| !b"\"'\\".contains(byte));
    if unquoted.next() != Some(&b'-') {
        return 1;
    }
    let is_flag = |letter: &&u8| {
        table.by_letter(**letter).is_some_and(|spec| spec.argument == Argument::None)
    };
    unquoted.take(MOST_WORDS + 1).take_while(is_flag).count().max(1)
}
