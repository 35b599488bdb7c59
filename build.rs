//! Compiles `src/slurm/options.tsv` into static tables, so that no run pays for parsing it.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::{env, fs};

const TABLE: &str = "src/slurm/options.tsv";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={TABLE}");
    let text = fs::read_to_string(TABLE)?;
    let mut tables: BTreeMap<&str, Vec<(&str, String)>> = BTreeMap::new();
    for line in text.lines().filter(|line| line.contains('\t')).skip(1) {
        let cells: Vec<&str> =
            line.split('\t').map(|cell| if cell == "-" { "" } else { cell }).collect();
        let [command, long, rest @ ..] = cells.as_slice() else {
            return Err(format!("{TABLE}: short row: {line}").into());
        };
        let row = row(long, rest).map_err(|error| format!("{TABLE}: {error}: {line}"))?;
        tables.entry(command).or_default().push((long, row));
    }

    let mut code = String::new();
    for (command, mut rows) in tables {
        // Names that share a prefix become neighbours, and an option's rows keep their order.
        rows.sort_by_key(|(long, _)| *long);
        let name = command.trim_start_matches('#').to_uppercase();
        code += &format!("static {name}: [OptionSpec; {}] = [\n", rows.len());
        code.extend(rows.into_iter().map(|(_, row)| row));
        code += "];\n";
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("options.rs"), code)?)
}

fn row(long: &str, cells: &[&str]) -> Result<String> {
    let [letter, argument, kind, releases, components, same_as, variables] = cells else {
        return Err("wrong number of cells".into());
    };
    Ok(format!(
        "OptionSpec {{ long: Name::Borrowed({long:?}), letter: {:?}, argument: Argument::{}, kind: Kind::{}, \
         releases: {}, kept: {}, same_as: {:?}, variables: &{:?} }},\n",
        letter.bytes().next(),
        capitalised(argument),
        capitalised(kind),
        release_range(releases)?,
        *components == "kept",
        Some(same_as).filter(|name| !name.is_empty()),
        variables.split_terminator(',').collect::<Vec<_>>(),
    ))
}

fn capitalised(word: &str) -> String {
    let (first, rest) = word.split_at(1);
    first.to_uppercase() + rest
}

/// A release that `Release` has no constant for does not compile.
fn release_range(range: &str) -> Result<String> {
    if range == "all" {
        return Ok("Releases::ALL".into());
    }
    let (first, last) = range.split_once('-').ok_or("not a range of releases")?;
    let constant = |release: &str| match release {
        "" => "Release::NEWEST".into(),
        _ => format!("Release::V{}", release.replace('.', "_")),
    };
    Ok(format!("Releases {{ first: {}, last: {} }}", constant(first), constant(last)))
}
