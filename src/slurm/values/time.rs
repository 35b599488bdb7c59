//! Times: `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` and `D-H:M:S`.

use bstr::ByteSlice;

use super::numbers::{UNLIMITED, digits};

/// Seconds round up, and a total of zero means no limit.
pub fn minutes(text: &[u8]) -> Option<u64> {
    if ["-1", "INFINITE", "UNLIMITED"].iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    {
        return Some(UNLIMITED);
    }
    let fields = |clock: &[u8]| clock.splitn_str(4, ":").map(digits).collect::<Option<Vec<u64>>>();
    let parts = match text.split_once_str("-") {
        Some((days, [])) => [digits(days)?, 0, 0, 0],
        Some((days, clock)) => match fields(clock)?.as_slice() {
            [h] => [digits(days)?, *h, 0, 0],
            [h, m] => [digits(days)?, *h, *m, 0],
            [h, m, s] => [digits(days)?, *h, *m, *s],
            _ => return None,
        },
        None => match fields(text)?.as_slice() {
            [m] => [0, 0, *m, 0],
            [m, s] => [0, 0, *m, *s],
            [h, m, s] => [0, *h, *m, *s],
            _ => return None,
        },
    };
    let weighted = parts.into_iter().zip([86_400, 3_600, 60, 1]);
    match weighted.fold(0_u64, |sum, (part, unit)| sum.saturating_add(part.saturating_mul(unit))) {
        0 => Some(UNLIMITED),
        seconds => Some(seconds.div_ceil(60)),
    }
}

/// As `H:MM:SS`, which Slurm reads back, and which is how sites state their limits.
pub fn spell(minutes: u64) -> String {
    match minutes {
        UNLIMITED => "UNLIMITED".into(),
        _ => format!("{}:{:02}:00", minutes / 60, minutes % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_as_minutes() {
        let cases = [
            ("90", 90),
            ("1:30", 2),
            ("24:00", 24),
            ("24:00:01", 1441),
            ("1-", 1440),
            ("0-100", 6000),
            ("1-1:1", 1501),
            ("1-0:0:1", 1441),
        ];
        for (text, expected) in cases {
            assert_eq!(minutes(text.as_bytes()), Some(expected), "{text}");
        }
    }

    #[test]
    fn zero_and_the_words_mean_no_limit() {
        for text in ["0", "0-0:00:00", "-1", "unlimited", "Infinite"] {
            assert_eq!(minutes(text.as_bytes()), Some(UNLIMITED), "{text}");
        }
    }

    #[test]
    fn units_spaces_and_extra_fields_are_refused() {
        for text in ["", "2h", "1.5", " 5", "1:2:3:4", "1:", "1-2-3", "1:2-3"] {
            assert_eq!(minutes(text.as_bytes()), None, "{text}");
        }
    }
}
