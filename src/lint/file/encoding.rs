//! NUL bytes and line endings, for which sbatch refuses the file as a whole.

use bstr::ByteSlice;

use crate::findings::{Edit, Finding, Fix, Id};
use crate::lint::collector::Collector;
use crate::lint::collector::Effect::StopsTheJob;
use crate::lint::edit;
use crate::request::Script;

#[derive(PartialEq, Eq)]
pub enum Text {
    Readable,
    /// sbatch does not see the lines that the author sees, so no other check would make sense.
    Unreadable,
}

pub fn check(script: &Script, findings: &mut Collector) -> Text {
    if let Some(at) = script.text.find_byte(0) {
        findings.add(Id::NulByte, StopsTheJob, |finding| nul_byte(script, at, finding));
        return Text::Unreadable;
    }
    if let Some(at) = script.text.find("\r\n") {
        findings.add(Id::CrlfLineEndings, StopsTheJob, |finding| {
            finding
                .saying("sbatch refuses a script with Windows line endings (CRLF)")
                .at(edit::source_of_span(script, at..at + 1))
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
        findings.add(Id::CrlfLineEndings, StopsTheJob, |finding| {
            finding
                .saying("the lines end in CR alone, so sbatch takes them for one line")
                .at(edit::source_of_span(script, at..at + 1))
                .fix(rewrite(script, script.text.replace("\r", "\n"), r"sed -i 's/\r/\n/g' {}"))
        });
        return Text::Unreadable;
    }
    Text::Readable
}

/// One edit covers the whole script, as an edit for each line would take many times its memory.
fn rewrite(script: &Script, text: Vec<u8>, template: &str) -> Fix {
    edit::by_command(script, Some(Edit { span: 0..script.text.len(), text: text.into() }), template)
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
            let finding = finding.at(edit::source_of_span(script, at..at + 1));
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
        .fix(edit::by_command(script, None, &convert))
}
