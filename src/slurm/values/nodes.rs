//! Node counts and host lists.

use bstr::ByteSlice;

use super::{digits, leading_number, without_padding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRange {
    pub least: u64,
    pub most: Option<u64>,
}

/// `N`, `MIN-MAX`, and from 23.02 lists and strides, of which the extremes count.
pub fn range(text: &[u8]) -> Option<NodeRange> {
    let (mut least, mut most) = (u64::MAX, 0);
    for item in text.split_str(",") {
        let (span, stride) = match item.split_once_str(":") {
            Some((span, stride)) => (span, digits(stride).filter(|&stride| stride > 0)?),
            None => (item, 1),
        };
        let (low, high) = match span.split_once_str("-") {
            Some(([], high)) => (1, scaled(high)?),
            Some((low, high)) => (scaled(low)?, scaled(high)?),
            None => (scaled(span)?, scaled(span)?),
        };
        if high != 0 && high < low {
            return None;
        }
        least = least.min(low);
        most = most.max(high - high.saturating_sub(low) % stride);
    }
    // A maximum of zero means none.
    Some(NodeRange { least, most: Some(most).filter(|&most| most > 0) })
}

fn scaled(text: &[u8]) -> Option<u64> {
    match leading_number(without_padding(text))? {
        (number, b"") => Some(number),
        (number, b"k" | b"K") => Some(number.saturating_mul(1 << 10)),
        (number, b"m" | b"M") => Some(number.saturating_mul(1 << 20)),
        _ => None,
    }
}

/// How many hosts a list such as `a,b[01-04,7]` names. A value with a slash names a file, so is unknown.
pub fn host_count(list: &[u8]) -> Option<u64> {
    if list.contains(&b'/') {
        return None;
    }
    let mut in_brackets = false;
    let mut patterns: Vec<&[u8]> = list
        .split(|&byte| {
            in_brackets = byte == b'[' || in_brackets && byte != b']';
            !in_brackets && b", \t".contains(&byte)
        })
        .filter(|pattern| !pattern.is_empty())
        .collect();
    patterns.sort_unstable();
    patterns.dedup();
    patterns
        .into_iter()
        .try_fold(0_u64, |sum, pattern| Some(sum.saturating_add(hosts_in(pattern)?)))
}

fn hosts_in(pattern: &[u8]) -> Option<u64> {
    pattern.split_str("[").skip(1).try_fold(1_u64, |product, part| {
        let (ranges, _) = part.split_once_str("]")?;
        let count = ranges.split_str(",").try_fold(0_u64, |sum, range| {
            let (low, high) = range.split_once_str("-").unwrap_or((range, range));
            Some(sum.saturating_add(digits(high)?.checked_sub(digits(low)?)? + 1))
        })?;
        Some(product.saturating_mul(count))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_its_extremes() {
        let cases = [
            ("2", 2, Some(2)),
            ("1-4", 1, Some(4)),
            ("-4", 1, Some(4)),
            ("2-0", 2, None),
            ("1k", 1024, Some(1024)),
            ("4,1,2", 1, Some(4)),
            ("2-9:2", 2, Some(8)),
        ];
        for (text, least, most) in cases {
            assert_eq!(range(text.as_bytes()), Some(NodeRange { least, most }), "{text}");
        }
        for text in ["", "2-", "4-2", "two", "1-4:0"] {
            assert_eq!(range(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn hosts_are_counted_without_being_listed() {
        assert_eq!(host_count(b"a,a,tg[090-091,7],r[1-2]n[1-3]"), Some(10));
        assert_eq!(host_count(b"n[1-99999999999]"), Some(99_999_999_999));
        assert_eq!(host_count(b"./hosts"), None);
    }
}
