//! Findings and failures as a compiler would print them.

use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;
use unicode_width::UnicodeWidthStr;

use super::shell;
use crate::failure::{Diagnostic, Failure};
use crate::findings::{Excerpt, Finding, Fix, Severity, Source};
use crate::policy::{CallKind, Plan};
use crate::text::{escaped, is_unprintable, shown};

/// A fix that is longer than this is no longer something to type.
const LONGEST_FIX: usize = 400;

pub struct Printer {
    /// Starts each message.
    pub program: String,
    pub colour: bool,
}

impl Printer {
    /// Every finding, and under a rejection the verdict.
    pub fn plan(&self, plan: &Plan) -> String {
        let mut out: String = plan.findings.iter().map(|finding| self.finding(finding)).collect();
        if plan.is_rejected() {
            let verdict = if plan.kind == CallKind::NewJob {
                "job not submitted"
            } else {
                "step not started"
            };
            out += &format!("{}: {verdict}\n", self.program);
            out.extend(
                plan.help.iter().map(|help| format!("{}: see {}\n", self.program, escaped(help))),
            );
        }
        out
    }

    pub fn finding(&self, finding: &Finding) -> String {
        let label = format!("{}[{}]", finding.severity.name(), finding.id.name());
        let mut block = Block::new(self, finding.severity, &label, &finding.message);
        match &finding.source {
            Some(Source::File(excerpt)) => block.excerpt(excerpt),
            Some(Source::Arguments(words)) => {
                block.arrow(&format!("command line: {}", shown(shell::join(words))))
            }
            Some(Source::Variable { name, value }) => {
                block.arrow(&format!("environment: {}={}", shown(name), shown(value)))
            }
            Some(Source::UserDefaults { line, word }) => {
                block.arrow(&format!("~/.slurm/defaults:{line}: {}", shown(word)))
            }
            Some(Source::Site { word, reason }) => {
                block.arrow(&format!("added by the site ({reason}): {}", shown(word)))
            }
            None => {}
        }
        match (finding.fix.as_ref().and_then(fix_text), &finding.aside) {
            // What follows the colon is to be copied whole, so nothing may come after it.
            (Some(fix), Some(aside)) if finding.fix.as_ref().is_some_and(ends_in_a_line) => {
                block.note("help", &fix);
                block.note("note", aside);
            }
            (Some(fix), Some(aside)) => block.note("help", &format!("{fix} ({aside})")),
            (Some(fix), None) => block.note("help", &fix),
            (None, Some(aside)) => block.note("note", aside),
            (None, None) => {}
        }
        for line in finding.advice.iter().flat_map(|advice| advice.trim().lines()) {
            block.note("note", &escaped(line));
        }
        block.out
    }

    pub fn failure(&self, failure: &Failure) -> String {
        failure
            .diagnostics
            .iter()
            .map(|diagnostic| self.diagnostic(Severity::Error, diagnostic))
            .collect()
    }

    pub fn diagnostic(&self, severity: Severity, diagnostic: &Diagnostic) -> String {
        let mut block = Block::new(self, severity, severity.name(), &diagnostic.message);
        diagnostic.excerpt.iter().for_each(|excerpt| block.excerpt(excerpt));
        diagnostic.help.iter().for_each(|help| block.note("help", help));
        block.out
    }

    fn paint(&self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.into() }
    }
}

/// The fix as an instruction. Its options are quoted for a shell. docs/lint.md lists the forms.
pub fn fix_text(fix: &Fix) -> Option<String> {
    let text = match fix {
        Fix::Use(word) => format!("use {}", shell::quote(word)),
        Fix::Add(word) => format!("add {}", shell::quote(word)),
        Fix::Remove(option) => format!("remove {}", shell::quote(option)),
        Fix::Unset(variable) => format!("unset {}", shell::quote(variable)),
        Fix::Set { variable, value } => {
            format!("set {}={}", shell::quote(variable), shell::quote(value))
        }
        Fix::InsertDirective(text) => format!("insert as line 2: {}", typeable(text)?),
        Fix::InsertLine(line, text) => format!("insert as line {line}: {}", typeable(text)?),
        Fix::ReplaceLine(line, text) => format!("replace line {line} with: {}", typeable(text)?),
        Fix::SplitLine(line, end) => format!("split line {line} before: {}", typeable(end)?),
        Fix::DeleteLine(line) => format!("delete line {line}"),
        Fix::MoveLines { lines, above } => match (lines.start(), lines.end()) {
            (first, last) if first == last => format!("move line {first} above line {above}"),
            (first, last) => format!("move lines {first}-{last} above line {above}"),
        },
        Fix::Run { command, path } => {
            // A command would take a leading dash for an option.
            let folder: &[u8] = if path.starts_with(b"-") { b"./" } else { b"" };
            format!("run: {}", shell::filled(command, &[folder, path].concat()))
        }
        Fix::Call(command) => format!("call {}", shell::quote(command)),
        Fix::MoveBefore { word, other } => {
            format!("move {} before {}", shell::quote(word), shell::quote(other))
        }
    };
    Some(text).filter(|text| text.len() <= LONGEST_FIX)
}

fn ends_in_a_line(fix: &Fix) -> bool {
    matches!(
        fix,
        Fix::InsertDirective(_)
            | Fix::InsertLine(..)
            | Fix::ReplaceLine(..)
            | Fix::SplitLine(..)
            | Fix::Run { .. }
    )
}

/// `None` for a line that would not be the same once escaped. A tab does a space's work.
fn typeable(line: &[u8]) -> Option<String> {
    let text = line.to_str().ok()?.trim_ascii_end().replace('\t', " ");
    (!text.contains(is_unprintable)).then_some(text)
}

struct Block<'p> {
    printer: &'p Printer,
    accent: Style,
    /// As wide as the line number.
    gutter: String,
    out: String,
}

impl<'p> Block<'p> {
    fn new(printer: &'p Printer, severity: Severity, label: &str, message: &str) -> Self {
        let colour = if severity == Severity::Error { AnsiColor::Red } else { AnsiColor::Yellow };
        let accent = colour.on_default().bold();
        let out = format!(
            "{}: {}: {}\n",
            printer.program,
            printer.paint(accent, label),
            printer.paint(Style::new().bold(), message)
        );
        Self { printer, accent, gutter: " ".into(), out }
    }

    fn row(&mut self, margin: &str, text: &str) {
        let margin = self.printer.paint(AnsiColor::Blue.on_default().bold(), margin);
        self.out += format!("{margin} {text}").trim_end();
        self.out.push('\n');
    }

    fn arrow(&mut self, place: &str) {
        self.row(&format!("{}-->", self.gutter), place);
    }

    fn excerpt(&mut self, excerpt: &Excerpt) {
        let [before, marked, after] = [&excerpt.before, &excerpt.marked, &excerpt.after]
            .map(|part| escaped(part.replace("\t", "    ")));
        self.gutter = " ".repeat(excerpt.line.to_string().len());
        self.arrow(&format!("{}:{}:{}", escaped(&excerpt.file), excerpt.line, excerpt.column));
        let bar = format!("{} |", self.gutter);
        self.row(&bar, "");
        self.row(&format!("{} |", excerpt.line), &format!("{before}{marked}{after}"));
        let carets = self.printer.paint(self.accent, &"^".repeat(marked.width().max(1)));
        self.row(&bar, &(" ".repeat(before.width()) + &carets));
    }

    fn note(&mut self, kind: &str, text: &str) {
        self.row(&format!("{} =", self.gutter), &format!("{kind}: {text}"));
    }
}
