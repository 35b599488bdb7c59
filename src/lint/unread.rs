//! Lines that were meant as directives, and that sbatch passes over without a word.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::mistakes::Effect::Silent;
use super::mistakes::Mistakes;
use super::{edit, shell, typography};
use crate::findings::Id;
use crate::request::Script;
use crate::slurm::Opt;
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::options::Table;
use crate::slurm::words::{self, Line};
use crate::text::{misspelt, shown};

const MARKER: &str = "#SBATCH";
const NOT_IN_FIRST_COLUMN: &str =
    "sbatch ignores a directive that does not start in the first column";

/// A comment that ends in one of these is talking about the directive that follows.
const LEAD_INS: [&str; 18] = [
    ":", "(", "`", "\"", "'", "=", ">", "e.g.", "e.g.,", "i.e.", " add", " as", " example",
    " like", " or", " try", " use", " with",
];

pub fn check(script: &Script, table: Table<'_>, mistakes: &mut Mistakes) {
    let in_force = script.directives.sections.iter().flatten().map(|directive| &directive.name);
    let in_force: BTreeSet<&Opt> = in_force.collect();
    for line in words::lines(&script.text) {
        if line.is_command() {
            // Once this line is put right, sbatch reads on.
            let is_the_cause = mistakes.is_settled(line.number)
                || typography::check_false_command(script, line, table, mistakes)
                || misspelling(script, line, table, mistakes);
            if !is_the_cause {
                late(script, line.number, mistakes);
            }
            return;
        }
        if !mistakes.is_settled(line.number)
            && !indented(script, line, mistakes)
            && !misspelling(script, line, table, mistakes)
        {
            in_comment(script, line, table, &in_force, mistakes);
        }
    }
}

/// An indented `#PBS`, `#PSB` or `#pbs`.
pub fn check_pbs(script: &Script, table: Table<'_>, mistakes: &mut Mistakes) {
    for line in words::lines(&script.text).take_while(|line| !line.is_command()) {
        let text = line.text.trim_ascii_start();
        let marker = text.fields_with(char::is_whitespace).next().unwrap_or_default();
        let indent = line.text.len() - text.len();
        let place = line.place(0..indent + marker.len());
        let is_meant =
            [b"#PBS", b"#PSB", b"#BPS"].iter().any(|it| marker.eq_ignore_ascii_case(*it));
        if !is_meant
            || line.text.starts_with(b"#PBS")
            || only_options(line, indent + marker.len(), table.for_pbs()).is_none()
        {
            continue;
        }
        let (id, message) = match marker {
            b"#PBS" => (Id::IndentedDirective, NOT_IN_FIRST_COLUMN.into()),
            _ => (
                Id::MisspeltDirective,
                format!("sbatch ignores this line, as it starts with {}, not #PBS", shown(marker)),
            ),
        };
        mistakes.add(id, Silent, |finding| {
            finding
                .saying(message)
                .at(edit::source(script, &place))
                .fix(edit::replace(script, &place, "#PBS"))
        });
    }
}

/// Where the marker starts, in a line that is a directive but for its place.
fn marker_column(line: Line<'_>) -> Option<usize> {
    let text = line.text.trim_ascii_start();
    let is_directive = text.strip_prefix(MARKER.as_bytes())?.trim_ascii_start().starts_with(b"-");
    is_directive.then_some(line.text.len() - text.len())
}

/// The options after `column`, if there is nothing else. `sbatch -t 5 job.sh` is a note on usage.
fn only_options(line: Line<'_>, column: usize, table: Table<'_>) -> Option<Vec<Opt>> {
    let (words, _) = words::split(line, column, table.release());
    let names = Getopt::new(table, &words, 0).map(|token| match token {
        Token::Option { spec, .. } if spec.name != Opt::Wrap => Some(spec.name),
        _ => None,
    });
    names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
}

fn indented(script: &Script, line: Line<'_>, mistakes: &mut Mistakes) -> bool {
    let Some(column) = marker_column(line).filter(|&column| column > 0) else {
        return false;
    };
    mistakes.add(Id::IndentedDirective, Silent, |finding| {
        let indent = line.place(0..column);
        finding
            .saying(NOT_IN_FIRST_COLUMN)
            .at(edit::source(script, &indent))
            .fix(edit::replace(script, &indent, ""))
    });
    true
}

/// The length of a first word such as `#SBTACH`, `#sbatch` or `#!SBATCH`.
pub fn misspelt_marker(line: Line<'_>) -> Option<usize> {
    let (word, rest) = line.text.split_at_checked(line.text.find_byteset(" \t")?)?;
    rest.trim_ascii_start().starts_with(b"-").then_some(())?;
    let is_misspelt = match word.strip_suffix(b"SBATCH") {
        // Any other prefix, as in ##SBATCH or #xSBATCH, switches a directive off on purpose.
        Some(prefix) => matches!(prefix, b"" | b"$" | b"#!" | b"#$" | b"#S"),
        None if word.starts_with_str(MARKER) || word.starts_with(b"##") => false,
        None => misspelt(word.strip_prefix(b"#")?.to_str().ok()?, ["SBATCH"]).is_some(),
    };
    is_misspelt.then_some(word.len())
}

fn misspelling(script: &Script, line: Line<'_>, table: Table<'_>, mistakes: &mut Mistakes) -> bool {
    let Some(length) = misspelt_marker(line).filter(|&at| only_options(line, at, table).is_some())
    else {
        return false;
    };
    mistakes.add(Id::MisspeltDirective, Silent, |finding| {
        let place = line.place(0..length);
        let marker = shown(edit::written(script, &place));
        finding
            .saying(format!("sbatch ignores this line, as it starts with {marker}, not {MARKER}"))
            .at(edit::source(script, &place))
            .fix(edit::replace(script, &place, MARKER))
    });
    true
}

fn in_comment(
    script: &Script,
    line: Line<'_>,
    table: Table<'_>,
    in_force: &BTreeSet<&Opt>,
    mistakes: &mut Mistakes,
) -> Option<()> {
    let column = 1 + line.text.get(1..)?.find(MARKER)?;
    let before = line.text.get(..column)?;
    let lead = before.trim_ascii_end().to_ascii_lowercase();
    let is_deliberate = lead.iter().filter(|byte| byte.is_ascii_alphanumeric()).count() < 3
        || lead.ends_with(b"#")
        || LEAD_INS.iter().any(|end| lead.ends_with_str(end));
    let names = only_options(line, column + MARKER.len(), table).filter(|_| !is_deliberate)?;
    // Beside a live directive for the same option, it is an alternative kept for later.
    names.iter().any(|name| !in_force.contains(name)).then_some(())?;
    mistakes.add(Id::DirectiveInComment, Silent, |finding| {
        finding
            .saying("sbatch ignores a directive that is not at the start of its line")
            .at(edit::source(script, &line.place(column..column + MARKER.len())))
            .fix(edit::replace(script, &line.place(column..column), "\n"))
    });
    Some(())
}

/// One finding for each block of directives, which only a command ends.
fn late(script: &Script, first_command: usize, mistakes: &mut Mistakes) {
    let lines = shell::own_lines(&script.text).map(|code| code.line);
    let mut lines = lines.skip_while(|line| line.number <= first_command);
    while let Some((first, column)) = lines.find_map(|line| Some((line, marker_column(line)?))) {
        let block = lines.by_ref().take_while(|line| !line.is_command());
        let (count, last) = block
            .filter(|&line| marker_column(line).is_some())
            .fold((1, first.number), |(count, _), line| (count + 1, line.number));
        mistakes.add(Id::LateDirective, Silent, |finding| {
            let which =
                if count == 1 { "this directive".into() } else { format!("these {count} directives") };
            finding
                .saying(format!(
                    "sbatch ignores {which}, as it stops reading at the first command, on line {first_command}"
                ))
                .at(edit::source(script, &first.place(column..column + MARKER.len())))
                .fix(edit::move_lines_up(script, first.number..=last, first_command))
        });
    }
}
