//! Generic resources: `name[:type][:count]` in `--gres` and `--tres-per-task`, `[type:]count` in `--gpus` and its kin.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};

use super::leading_number;

/// The GPUs that one option asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gpus {
    /// By type, where `None` is any type. No count is zero.
    pub counts: BTreeMap<Option<BString>, u64>,
    /// It asks for a share of a GPU, or in words that we cannot read.
    pub uncounted: bool,
}

impl Gpus {
    pub fn is_requested(&self) -> bool {
        self.uncounted || !self.counts.is_empty()
    }

    pub fn has_type(&self) -> bool {
        self.counts.keys().any(Option::is_some)
    }

    pub fn total(&self) -> Option<u64> {
        (!self.uncounted).then(|| self.counts.values().copied().fold(0, u64::saturating_add))
    }

    /// For each type the later count wins.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.counts.extend(later.counts);
        self.uncounted |= later.uncounted;
        self
    }

    fn add(&mut self, fields: &[&[u8]]) {
        match type_and_count(fields) {
            // Slurm skips the entry, so it neither undoes an earlier one nor has its type checked.
            Some((_, 0)) => {}
            Some((kind, count)) => drop(self.counts.insert(kind.map(BString::from), count)),
            None => self.uncounted = true,
        }
    }
}

/// Reads `--gres` or `--tres-per-task`.
pub fn gpus_in_list(list: &[u8]) -> Gpus {
    let mut gpus = Gpus::default();
    for entry in list.split_str(",") {
        match fields(without_prefix(entry)).as_slice() {
            [b"gpu", rest @ ..] => gpus.add(rest),
            [b"shard" | b"mps", rest @ ..] => {
                gpus.uncounted |= !matches!(type_and_count(rest), Some((_, 0)))
            }
            _ => {}
        }
    }
    gpus
}

/// Reads `--gpus` or a `--gpus-per-` option.
pub fn gpus_in_option(list: &[u8]) -> Gpus {
    let mut gpus = Gpus::default();
    if !list.eq_ignore_ascii_case(b"none") {
        list.split_str(",")
            .filter(|entry| !entry.is_empty())
            .for_each(|entry| gpus.add(&fields(entry)));
    }
    gpus
}

/// The `cpu` entry of `--tres-per-task`.
pub fn cpus_in_list(list: &[u8]) -> Option<u64> {
    list.rsplit_str(",").find_map(|entry| match fields(entry).as_slice() {
        [b"cpu", number] => count(number),
        _ => None,
    })
}

/// Up to 23.02 the optional prefix is `gres:`, and from 23.11 `gres/`.
pub fn without_prefix(entry: &[u8]) -> &[u8] {
    entry.strip_prefix(b"gres:").or_else(|| entry.strip_prefix(b"gres/")).unwrap_or(entry)
}

/// From 23.11 the count may follow `=`.
fn fields(entry: &[u8]) -> Vec<&[u8]> {
    entry.splitn(5, |byte| b":=".contains(byte)).collect()
}

/// A lone field is a count if it reads as one: `2080` is, and `2080ti` is a type.
fn type_and_count<'v>(fields: &[&'v [u8]]) -> Option<(Option<&'v [u8]>, u64)> {
    match *fields {
        [] => Some((None, 1)),
        [b""] | [b"", _] => None,
        [field] => Some(count(field).map_or((Some(field), 1), |count| (None, count))),
        [kind, number] => Some((Some(kind), count(number)?)),
        _ => None,
    }
}

fn count(text: &[u8]) -> Option<u64> {
    let (number, suffix) = leading_number(super::without_padding(text))?;
    let suffix = suffix.to_ascii_lowercase();
    let Some((letter, rest)) = suffix.split_first() else {
        return Some(number);
    };
    let power =
        b"kmgtp".iter().zip(1..).find_map(|(known, power)| (known == letter).then_some(power))?;
    let base: u64 = match rest {
        b"" | b"ib" => 1024,
        b"b" => 1000,
        _ => return None,
    };
    Some(number.saturating_mul(base.pow(power)))
}
