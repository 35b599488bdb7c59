//! What sbatch demands of the file as a whole: no NUL, no CRLF, and `#!` in the first two bytes.

use std::ops::Range;

use bstr::ByteSlice;

use super::edit;
use super::mistakes::Effect::StopsTheJob;
use super::mistakes::Mistakes;
use crate::findings::{Excerpt, Finding, Fix, Id, Source};
use crate::request::Script;
use crate::slurm::words::{self, BOM, Line};

const SHEBANG: &str = "#!/bin/bash";

#[derive(PartialEq, Eq)]
pub enum Text {
    Readable,
    /// Its lines are not the ones that its author sees.
    Unreadable,
}

pub fn check(script: &Script, mistakes: &mut Mistakes) -> Text {
    if let Some(at) = script.text.find_byte(0) {
        mistakes.add(Id::NulByte, StopsTheJob, |finding| nul_byte(script, at, finding));
        return Text::Unreadable;
    }
    if let Some(at) = script.text.find("\r\n") {
        mistakes.add(Id::CrlfLineEndings, StopsTheJob, |finding| {
            finding
                .saying("sbatch refuses a script with Windows line endings (CRLF)")
                .at(marking(script, at..at + 1))
                .fix(edit::command(script, r"sed -i 's/\r*$//' {}"))
        });
    } else if let Some(at) = script.text.lines().next().and_then(|first| first.find_byte(b'\r')) {
        mistakes.add(Id::CrlfLineEndings, StopsTheJob, |finding| {
            finding
                .saying("the lines end in CR alone, so sbatch takes them for one line")
                .at(marking(script, at..at + 1))
                .fix(edit::command(script, r"sed -i 's/\r/\n/g' {}"))
        });
        return Text::Unreadable;
    }
    shebang(script, mistakes);
    Text::Readable
}

/// The request holds no script then, so this is for a caller that has seen the file.
pub fn empty_script() -> Finding {
    let finding = Finding::new(Id::MissingShebang, "sbatch refuses an empty script");
    Finding { stops_the_job: true, ..finding }.fix(Fix::InsertLine(1, SHEBANG.into()))
}

fn marking(script: &Script, span: Range<usize>) -> Source {
    Source::File(Excerpt::new(&script.name, &script.text, span))
}

fn nul_byte(script: &Script, at: usize, finding: Finding) -> Finding {
    let encoding = match script.text.as_slice() {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => "UTF-32",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "UTF-16",
        [b'#', 0, b'!', 0, ..] => "UTF-16LE",
        [0, b'#', 0, b'!', ..] => "UTF-16BE",
        _ => {
            let finding = finding.at(marking(script, at..at + 1));
            // Taking the NULs out of a program would only destroy it.
            return if script.text.starts_with(b"#!") {
                finding
                    .saying("sbatch refuses a script with a NUL byte")
                    .fix(edit::command(script, r"sed -i 's/\x00//g' {}"))
            } else {
                finding
                    .saying("sbatch refuses this file, which has NUL bytes and is not a script")
                    .at(None)
                    .aside("to run a program, call it from a script, or give it to --wrap")
            };
        }
    };
    let convert = format!("iconv -f {encoding} -t UTF-8 {{}} >{{}}.utf8 && mv {{}}.utf8 {{}}");
    finding
        .saying(format!("the script is saved as {encoding}, and sbatch refuses its NUL bytes"))
        .fix(edit::command(script, &convert))
}

fn shebang(script: &Script, mistakes: &mut Mistakes) {
    if script.text.starts_with(b"#!") {
        return;
    }
    let found =
        words::lines(&script.text).take(20).find_map(|line| Some((line, interpreter(line)?)));
    let (cause, fix) = match found {
        _ if script.text.strip_prefix(BOM).is_some_and(|rest| rest.starts_with(b"#!")) => (
            "this script starts with a byte order mark".into(),
            edit::command(script, r"sed -i '1s/^\xEF\xBB\xBF//' {}"),
        ),
        Some((line, path)) if line.number == 1 => {
            mistakes.settle(1);
            (
                "this line only comes close".into(),
                Some(Fix::ReplaceLine(1, [b"#!", path].concat().into())),
            )
        }
        Some((line, _)) if line.text.starts_with(b"#!") => (
            format!("here #! is on line {}", line.number),
            Some(Fix::MoveLines { lines: line.number..=line.number, above: 1 }),
        ),
        _ => ("this script has no such line".into(), Some(Fix::InsertLine(1, SHEBANG.into()))),
    };
    let start = if script.text.starts_with(BOM) { BOM.len() } else { 2 };
    mistakes.add(Id::MissingShebang, StopsTheJob, |finding| {
        finding
            .saying(format!("sbatch needs #! as the first two bytes, but {cause}"))
            .at(marking(script, 0..start))
            .fix(fix)
    });
}

/// The path in a `#!` line, or in a near miss such as `# !/bin/bash` or `#/bin/bash`.
fn interpreter(line: Line<'_>) -> Option<&[u8]> {
    let path = line.text.trim_start_with(|c| c == '#' || c == '!' || c.is_whitespace());
    let has_marks = line.text.trim_ascii_start().len() > path.len();
    (has_marks && ["/bin/", "/usr/"].iter().any(|start| path.starts_with_str(start)))
        .then_some(path)
}
