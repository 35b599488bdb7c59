//! Finds the line with which a script meant to ask for a GPU, but which sbatch does not read.

use bstr::{BString, ByteSlice};

use super::unread;
use crate::findings::{Fix, Source};
use crate::lint::body::shell;
use crate::lint::edit;
use crate::request::{Origin, Script, Setting};
use crate::slurm::getopt::{Getopt, Token};
use crate::slurm::options::Table;
use crate::slurm::values::leading_number;
use crate::slurm::words::{self, Line, Place};

pub struct UnreadGpuRequest {
    pub source: Source,
    pub reason: String,
    /// Adds the same request as a line that sbatch reads.
    pub fix: Fix,
}

pub fn unread_gpu_request(script: &Script, table: Table<'_>) -> Option<UnreadGpuRequest> {
    let lines = shell::own_lines(&script.text).map(|code| code.line);
    lines.filter(|line| !line.is_command()).find_map(|line| {
        let (place, word, reason) = sbatch_line(script, line, table).or_else(|| pbs_line(line))?;
        let source = edit::source(script, &place);
        Some(UnreadGpuRequest { source, reason, fix: edit::insert_directive(script, word) })
    })
}

fn sbatch_line(
    script: &Script,
    line: Line<'_>,
    table: Table<'_>,
) -> Option<(Place, BString, String)> {
    let anywhere = || Some(line.text.to_ascii_uppercase().find("SBATCH")? + "SBATCH".len());
    let marker_end = unread::misspelt_marker(line).or_else(anywhere)?;
    let reason = match script.directives.first_command {
        _ if !line.text.starts_with(b"#SBATCH") => {
            "sbatch reads only lines that start with exactly #SBATCH".into()
        }
        Some(stop) if line.number > stop => {
            format!("sbatch stops reading at the first command, on line {stop}")
        }
        _ => return None,
    };
    let (words, _) = words::split(line, marker_end, table.release());
    Getopt::new(table, &words, 0).find_map(|token| {
        let Token::Option { spec, value, words: range } = token else {
            return None;
        };
        let place = words.get(range.start)?.place.clone();
        let setting = Setting {
            name: spec.name,
            value: value.map(BString::from),
            origin: Origin::Script(place.clone()),
        };
        let word = || setting.with_value(edit::quoted(setting.text())).word();
        setting.gpus().is_requested().then(|| (place, word(), reason.clone()))
    })
}

fn pbs_line(line: Line<'_>) -> Option<(Place, BString, String)> {
    line.text.strip_prefix(b"#PBS")?;
    let (key, start) =
        ["ngpus=", "gpus="].into_iter().find_map(|key| Some((key, line.text.find(key)?)))?;
    let (count, rest) =
        leading_number(line.text.get(start + key.len()..)?).filter(|(count, _)| *count > 0)?;
    let place = line.place(start..line.text.len() - rest.len());
    Some((
        place,
        format!("--gres=gpu:{count}").into(),
        format!("sbatch does not translate this {key}"),
    ))
}
