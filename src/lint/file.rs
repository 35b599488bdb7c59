//! What sbatch demands of the file as a whole: no NUL, no CRLF, and `#!` in the first two bytes.

use std::ops::Range;
use std::rc::Rc;

use bstr::ByteSlice;

use super::edit;
use super::mistakes::Effect::StopsTheJob;
use super::mistakes::Mistakes;
use crate::findings::{Edit, Excerpt, Finding, Fix, Id, ScriptFix, ShellCommand, Source};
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
                .fix(
                    rewrite(
                        script,
                        without_carriage_returns(&script.text),
                        r"sed -i 's/\r*$//' {}",
                    )
                    .safe_if(true),
                )
        });
    } else if let Some(at) = script.text.lines().next().and_then(|first| first.find_byte(b'\r')) {
        mistakes.add(Id::CrlfLineEndings, StopsTheJob, |finding| {
            finding
                .saying("the lines end in CR alone, so sbatch takes them for one line")
                .at(marking(script, at..at + 1))
                .fix(rewrite(script, script.text.replace("\r", "\n"), r"sed -i 's/\r/\n/g' {}"))
        });
        return Text::Unreadable;
    }
    shebang(script, mistakes);
    Text::Readable
}

/// The request holds no script then, so this is for a caller that has seen the file.
pub fn empty_script() -> Finding {
    let finding = Finding::new(Id::MissingShebang, "sbatch refuses an empty script");
    Finding { stops_the_job: true, ..finding }
        .fix(Fix::edits(&Rc::default(), [Edit::new(0..0, format!("{SHEBANG}\n"))]))
}

fn marking(script: &Script, span: Range<usize>) -> Source {
    Source::File(Excerpt::new(&script.name, &script.text, span))
}

/// One edit covers the whole script, as an edit for each line would take many times its memory.
fn rewrite(script: &Script, text: Vec<u8>, template: &str) -> Fix {
    by_command(script, Some(Edit { span: 0..script.text.len(), text: text.into() }), template)
}

/// A change that is shown as a shell command, in which `{}` stands for the script's name.
fn by_command(script: &Script, edit: Option<Edit>, template: &str) -> Fix {
    Fix::Script(ScriptFix {
        script: Rc::clone(&script.text),
        edits: Vec::from_iter(edit),
        is_safe: false,
        command: Some(ShellCommand { template: template.into(), path: script.name.clone() }),
    })
}

fn without_carriage_returns(text: &[u8]) -> Vec<u8> {
    bstr::join("\n", text.split_str("\n").map(|line| line.trim_end_with(|c| c == '\r')))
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
                finding.saying("sbatch refuses a script with a NUL byte").fix(rewrite(
                    script,
                    script.text.replace("\0", ""),
                    r"sed -i 's/\x00//g' {}",
                ))
            } else {
                finding
                    .saying("sbatch refuses this file, which has NUL bytes and is not a script")
                    .at(None)
                    .aside("to run a program, call it from a script, or give it to --wrap")
            };
        }
    };
    // Decoding is left to iconv, so this fix has no edits.
    let convert = format!("iconv -f {encoding} -t UTF-8 {{}} >{{}}.utf8 && mv {{}}.utf8 {{}}");
    finding
        .saying(format!("the script is saved as {encoding}, and sbatch refuses its NUL bytes"))
        .fix(by_command(script, None, &convert))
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
            by_command(
                script,
                Some(Edit::new(0..BOM.len(), "")),
                r"sed -i '1s/^\xEF\xBB\xBF//' {}",
            )
            .safe_if(true),
        ),
        Some((line, path)) if line.number == 1 => {
            mistakes.settle(1);
            (
                "this line only comes close".into(),
                edit::replace(script, &line.place(0..line.text.len() - path.len()), "#!"),
            )
        }
        Some((line, _)) if line.text.starts_with(b"#!") => (
            format!("here #! is on line {}", line.number),
            edit::move_lines_up(script, line.number..=line.number, 1),
        ),
        _ => ("this script has no such line".into(), edit::insert_line(script, 1, SHEBANG)),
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
