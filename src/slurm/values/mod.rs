//! The grammars of option values. Each gives `None` for what Slurm would refuse, and saturates instead of overflowing.

pub mod array;
pub mod gres;
pub mod keywords;
pub mod nodes;
pub mod size;
pub mod time;

use super::options::Kind;
use super::words::is_blank;

/// Above any limit.
pub const UNLIMITED: u64 = u64::MAX;

/// The value as minutes, MiB or a count.
pub fn quantity(kind: Kind, value: &[u8]) -> Option<u64> {
    match kind {
        Kind::Time => time::minutes(value),
        Kind::Size => size::mebibytes(value),
        Kind::Count => count(value),
        Kind::Positive => count(value).filter(|&count| count > 0),
        Kind::Nodes => nodes::range(value).map(|range| range.least),
        Kind::Gpus => gres::gpus_in_option(value).total(),
        Kind::Flag | Kind::Info | Kind::Text | Kind::List => None,
    }
}

/// The decimal number at the start of `text`, and what follows it.
pub fn leading_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let (digits, rest) =
        text.split_at_checked(text.iter().take_while(|byte| byte.is_ascii_digit()).count())?;
    let add =
        |number: u64, digit: &u8| number.saturating_mul(10).saturating_add(u64::from(digit - b'0'));
    (!digits.is_empty()).then(|| (digits.iter().fold(0, add).min(UNLIMITED - 1), rest))
}

/// Nothing but digits.
pub fn digits(text: &[u8]) -> Option<u64> {
    leading_number(text).and_then(|(number, rest)| rest.is_empty().then_some(number))
}

pub fn count(text: &[u8]) -> Option<u64> {
    digits(without_padding(text))
}

/// C's `strtol` steps over blanks and a plus sign.
fn without_padding(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_blank(*first)
    {
        text = rest;
    }
    text.strip_prefix(b"+").unwrap_or(text)
}
