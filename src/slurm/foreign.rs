//! The `#PBS` and `#BSUB` lines, which sbatch translates and lays over the `#SBATCH` lines.

use super::directives::{self, RefusedWord};
use super::options::Table;
pub use super::translation::{Foreign, Merge, Translated};
use super::words::{self, End, Line, Word};
use super::{bsub, pbs};

/// This scan goes on past the first command, until it has met this many lines that are not comments.
const LINES_SCANNED: usize = 100;

/// If the script has any `#BSUB` line, sbatch does not read its `#PBS` lines.
pub fn read(script: &[u8], table: Table<'_>) -> Foreign {
    let mut foreign = Foreign::default();
    let mut refused = Vec::new();
    if let Some(mut words) = marked_words(script, b"#BSUB", table, &mut refused) {
        bsub::respell(&mut words);
        directives::each_option(
            &words,
            table.for_bsub(),
            |word| refused.push(word),
            |spec, value, place| {
                bsub::translate(spec.letter, value.unwrap_or_default(), &place, &mut foreign);
            },
        );
    } else if let Some(words) = marked_words(script, b"#PBS", table, &mut refused) {
        directives::each_option(
            &words,
            table.for_pbs(),
            |word| refused.push(word),
            |spec, value, place| {
                let value = value.unwrap_or_default();
                pbs::translate(spec.letter, value, &place, table.release(), &mut foreign);
            },
        );
    }
    Foreign { refused, ..foreign }
}

/// The lines in which sbatch looks for `#PBS` and `#BSUB`.
pub fn scanned(script: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut others = 0;
    words::lines(script).take_while(move |line| {
        others += usize::from(!line.text.starts_with(b"#"));
        others <= LINES_SCANNED
    })
}

fn marked_words(
    script: &[u8],
    marker: &[u8],
    table: Table<'_>,
    refused: &mut Vec<RefusedWord>,
) -> Option<Vec<Word>> {
    let mut found: Option<Vec<Word>> = None;
    for line in scanned(script).filter(|line| line.text.starts_with(marker)) {
        let (words, end) = words::split(line, marker.len(), table.release());
        found.get_or_insert_default().extend(words);
        if let End::LeadingColon(place) = end {
            refused.push(RefusedWord { place, error: None });
        }
    }
    found
}
