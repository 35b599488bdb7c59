//! The rows of `options.tsv`, for the installed release.

use std::sync::LazyLock;

use crate::frontend::release;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    None,
    Optional,
    Required,
}

#[derive(Debug)]
pub struct Row {
    pub command: &'static str,
    /// Empty for a letter that has no long name.
    pub long: &'static str,
    pub letter: Option<char>,
    pub arity: Arity,
    pub variables: Vec<&'static str>,
}

/// Each with whether it holds in the installed release.
static ROWS: LazyLock<Vec<(Row, bool)>> = LazyLock::new(|| {
    let lines = include_str!("../../../src/slurm/options.tsv").lines();
    lines.filter(|line| line.contains('\t')).skip(1).map(row).collect()
});

pub fn rows(command: &str) -> impl Iterator<Item = &'static Row> {
    ROWS.iter().filter(move |(row, holds)| *holds && row.command == command).map(|(row, _)| row)
}

pub fn variables_in_any_release(option: &Row) -> Vec<&'static str> {
    let rows =
        ROWS.iter().filter(|(row, _)| (row.command, row.long) == (option.command, option.long));
    rows.flat_map(|(row, _)| row.variables.iter().copied()).collect()
}

pub fn find(command: &str, long: &str) -> Option<&'static Row> {
    rows(command).find(|row| row.long == long)
}

fn row(line: &'static str) -> (Row, bool) {
    let cells: Vec<_> = line.split('\t').map(|cell| if cell == "-" { "" } else { cell }).collect();
    let has_release = |range: &str| {
        range.split_once('-').is_none_or(|(first, last)| {
            first <= release() && (last.is_empty() || release() <= last)
        })
    };
    let row = Row {
        command: cells[0],
        long: cells[1],
        letter: cells[2].chars().next(),
        arity: match cells[3] {
            "none" => Arity::None,
            "optional" => Arity::Optional,
            _ => Arity::Required,
        },
        variables: cells[8].split_terminator(',').collect(),
    };
    (row, has_release(cells[5]))
}
