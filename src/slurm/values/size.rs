//! Sizes: a whole number of MiB, or of `K`, `M`, `G` or `T` with an optional `B`. All units are binary.

use super::numbers::{UNLIMITED, leading_number, without_padding};

pub fn mebibytes(text: &[u8]) -> Option<u64> {
    let (number, unit) = leading_number(without_padding(text))?;
    let size = match unit.to_ascii_uppercase().as_slice() {
        b"K" | b"KB" => number.div_ceil(1024),
        b"" | b"M" | b"MB" => number,
        b"G" | b"GB" => number.saturating_mul(1 << 10),
        b"T" | b"TB" => number.saturating_mul(1 << 20),
        _ => return None,
    };
    Some(size.min(UNLIMITED - 1))
}

/// In the largest unit that loses nothing.
pub fn spell(mebibytes: u64) -> String {
    match mebibytes {
        0 => "0M".into(),
        size if size.is_multiple_of(1 << 20) => format!("{}T", size >> 20),
        size if size.is_multiple_of(1 << 10) => format!("{}G", size >> 10),
        size => format!("{size}M"),
    }
}

#[cfg(test)]
mod tests {
    use super::mebibytes;

    #[test]
    fn units_are_binary_and_kibibytes_round_up() {
        for (text, expected) in
            [("5", 5), ("1025k", 2), ("2gb", 2048), ("1T", 1 << 20), (" +3M", 3), ("0", 0)]
        {
            assert_eq!(mebibytes(text.as_bytes()), Some(expected), "{text}");
        }
        for text in ["", "1.5G", "1GiB", "1P", "-1", "G"] {
            assert_eq!(mebibytes(text.as_bytes()), None, "{text}");
        }
    }
}
