//! Whole numbers, as Slurm's commands read them.

use crate::slurm::words::is_blank;

/// Above any limit.
pub const UNLIMITED: u64 = u64::MAX;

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
pub fn without_padding(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_blank(*first)
    {
        text = rest;
    }
    text.strip_prefix(b"+").unwrap_or(text)
}
