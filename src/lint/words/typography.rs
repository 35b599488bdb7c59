//! The dashes, quotes and spaces that come with text copied from a web page, a PDF or a word processor.

use std::ops::Range;

use bstr::ByteSlice;

use super::line::DirectiveLine;
use super::single_dash;
use crate::findings::Id;
use crate::lint::collector::{Collector, Effect};
use crate::lint::edit;
use crate::request::Script;
use crate::slurm::options::Table;
use crate::slurm::words::Line;

/// A character that looks like the ASCII text `plain`.
struct LookalikeChar {
    columns: Range<usize>,
    character: char,
    plain: &'static str,
    kind: &'static str,
}

/// Returns whether it found one.
pub fn check(line: &DirectiveLine<'_>, findings: &mut Collector) -> bool {
    let effect = |first: &LookalikeChar| line.effect(&line.line.place(first.columns.clone()));
    report(line.script, line.line, line.table, effect, findings)
}

/// Checks a line that looks blank or like a directive, but that sbatch takes for the first command.
pub fn check_false_command(
    script: &Script,
    line: Line<'_>,
    table: Table<'_>,
    findings: &mut Collector,
) -> bool {
    let is_unseen =
        |c: char| c.is_whitespace() || plain(c).is_some_and(|(it, _)| it.trim().is_empty());
    matches!(line.text.trim_start_with(is_unseen), [] | [b'#', ..])
        && report(script, line, table, |_| Effect::Silent, findings)
}

fn report(
    script: &Script,
    line: Line<'_>,
    table: Table<'_>,
    effect: impl FnOnce(&LookalikeChar) -> Effect,
    findings: &mut Collector,
) -> bool {
    let Some(first) = lookalikes(line.text).next() else {
        return false;
    };
    findings.close_line(line.number);
    findings.add(Id::TypographicCharacter, effect(&first), |finding| {
        let instead = match first.plain {
            "" => "does not skip".into(),
            " " => "does not take for a space".into(),
            plain => format!("does not take for {plain}"),
        };
        let code = u32::from(first.character);
        let text = retyped(line.text, table);
        let fix = match text.trim_ascii() {
            [] => edit::delete_line(script, line.number),
            text => edit::replace(script, &line.place(0..line.text.trim_ascii_end().len()), text),
        };
        finding
            .saying(format!("this is {} (U+{code:04X}), which sbatch {instead}", first.kind))
            .at(edit::source(script, &line.place(first.columns)))
            .fix(fix.safe_if(true))
    });
    true
}

fn plain(character: char) -> Option<(&'static str, &'static str)> {
    Some(match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{FF0D}' => ("-", "a typographic dash"),
        '\u{2018}'..='\u{201B}' => ("'", "a typographic quote"),
        '\u{201C}'..='\u{201F}' => ("\"", "a typographic quote"),
        '\u{A0}' | '\u{2007}' | '\u{202F}' => (" ", "a no-break space"),
        '\u{2000}'..='\u{200A}' | '\u{3000}' => (" ", "a typographic space"),
        '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FEFF}' => {
            ("", "an invisible character")
        }
        '\u{FF1A}' => (":", "a full-width colon"),
        '\u{FF1D}' => ("=", "a full-width equals sign"),
        _ => return None,
    })
}

fn as_typed(character: char) -> char {
    plain(character).and_then(|(plain, _)| plain.chars().next()).unwrap_or(character)
}

/// The lookalikes before the comment. One in straight quotes does not count, and neither does a dash
/// or an apostrophe within a word of a value.
fn lookalikes(text: &[u8]) -> impl Iterator<Item = LookalikeChar> {
    let (mut quote, mut in_name, mut last, mut hashes) = (None, false, ' ', 0);
    let judge = move |(start, end, character): (usize, usize, char)| {
        let before = std::mem::replace(&mut last, character);
        match (character, quote) {
            (_, Some(open)) => quote = Some(open).filter(|&open| open != character),
            ('"' | '\'', None) => quote = Some(character),
            ('#', None) => hashes += 1,
            _ if as_typed(character) == '-' && as_typed(before).is_whitespace() => in_name = true,
            _ if matches!(as_typed(character), '=' | ' ') => in_name = false,
            _ => {}
        }
        // The first # is the marker's.
        (hashes < 2).then(|| {
            let (plain, kind) = plain(character).filter(|_| quote.is_none())?;
            let after = text.get(end..)?.chars().next();
            let is_spelling = matches!(plain, "-" | "'")
                && !in_name
                && before.is_alphabetic()
                && after.is_some_and(char::is_alphabetic);
            (!is_spelling).then_some(LookalikeChar { columns: start..end, character, plain, kind })
        })
    };
    text.char_indices().map_while(judge).flatten()
}

/// A word processor makes one dash of two, so the name after it decides how many there were.
fn retyped(text: &[u8], table: Table<'_>) -> Vec<u8> {
    let (mut out, mut done) = (Vec::new(), 0);
    for LookalikeChar { columns, plain, .. } in lookalikes(text) {
        out.extend(text.get(done..columns.start).unwrap_or_default());
        out.extend(plain.as_bytes());
        done = columns.end;
    }
    out.extend(text.get(done..).unwrap_or_default());
    let words = out.split_str(" ").map(|word| match word {
        [b'-', rest @ ..] if rest.starts_with(b"--") => rest.to_vec(),
        _ if single_dash::option_meant(word, table).is_some() => [b"-", word].concat(),
        _ => word.to_vec(),
    });
    bstr::join(" ", words)
}
