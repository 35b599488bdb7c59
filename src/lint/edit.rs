//! Points into a script, and words the changes to it. Each takes time in proportion to the script.

use bstr::{BString, ByteSlice};

use crate::findings::{Excerpt, Fix, Source};
use crate::request::{Origin, Request, Script, Setting};
use crate::slurm::words::{BOM, Place, is_blank};

pub fn source(script: &Script, place: &Place) -> Source {
    Source::File(Excerpt::new(&script.name, &script.text, place.span.clone()))
}

pub fn written<'s>(script: &'s Script, place: &Place) -> &'s [u8] {
    script.text.get(place.span.clone()).unwrap_or_default()
}

/// From the start of `first` to the end of `last`, which are on one line.
pub fn spanning(first: &Place, last: &Place) -> Place {
    Place { line: first.line, span: first.span.start..last.span.end }
}

/// The last `part` in what is written at `place`.
pub fn part_of(script: &Script, place: &Place, part: &[u8]) -> Option<Place> {
    let start = place.span.start + written(script, place).rfind(part)?;
    Some(Place { line: place.line, span: start..start + part.len() })
}

/// What its line has before the place, and after it.
pub fn around<'s>(script: &'s Script, place: &Place) -> (&'s [u8], &'s [u8]) {
    let head = script.text.get(..place.span.start).unwrap_or_default();
    let tail = script.text.get(place.span.end..).unwrap_or_default();
    let before = head.rsplit_str("\n").next().unwrap_or_default();
    (before.strip_prefix(BOM).unwrap_or(before), tail.lines().next().unwrap_or_default())
}

pub fn replace(script: &Script, place: &Place, text: impl AsRef<[u8]>) -> Fix {
    let (before, after) = around(script, place);
    Fix::ReplaceLine(place.line, [before, text.as_ref(), after].concat().into())
}

/// Takes the whole line if only its marker and a comment would be left.
pub fn remove(script: &Script, place: &Place) -> Fix {
    let (before, after) = around(script, place);
    let (before, after) = (before.trim_ascii_end(), after.trim_ascii());
    if !before.iter().copied().any(is_blank) && matches!(after, [] | [b'#', ..]) {
        return Fix::DeleteLine(place.line);
    }
    Fix::ReplaceLine(place.line, [before, b" ", after].concat().into())
}

/// A command that changes the script's file. `{}` stands for its name.
pub fn command(script: &Script, template: &str) -> Option<Fix> {
    let name = &script.name;
    let is_a_stream = name == "<stdin>"
        || ["/dev/fd/", "/dev/stdin", "/proc/"].iter().any(|at| name.starts_with_str(at));
    (!is_a_stream).then(|| Fix::Run { command: template.into(), path: name.clone() })
}

/// As one word of a directive.
pub fn quoted(text: &[u8]) -> BString {
    if !text.iter().any(|&byte| is_blank(byte) || b"#'\"\\".contains(&byte)) {
        return text.into();
    }
    [b"\"", text.replace("\\", "\\\\").replace("\"", "\\\"").as_slice(), b"\""].concat().into()
}

/// Whether the place is in a `#PBS` or `#BSUB` line.
pub fn is_foreign(script: &Script, place: &Place) -> bool {
    !around(script, place).0.starts_with(b"#S")
}

/// Whether the setting is from a `#PBS` or `#BSUB` line.
pub fn is_translated(request: &Request, setting: &Setting) -> bool {
    matches!((&setting.origin, &request.script), (Origin::Script(place), Some(script)) if is_foreign(script, place))
}

/// Gives the option another value, wherever it came from.
pub fn with_value(request: &Request, setting: &Setting, value: &[u8]) -> Option<Fix> {
    match (&setting.origin, &request.script) {
        (Origin::Script(place), Some(script)) => {
            match part_of(script, place, setting.text()).filter(|_| quoted(value) == value) {
                Some(old) => Some(replace(script, &through_unit(script, old), value)),
                None if is_foreign(script, place) => None,
                None => respelt(request, setting, value),
            }
        }
        (Origin::Environment(variable), _) => {
            Some(Fix::Set { variable: variable.clone(), value: value.into() })
        }
        _ => Some(Fix::Use(setting.with_value(value).word())),
    }
}

/// As `with_value`, but a directive's option is written anew, with its long name.
pub fn respelt(request: &Request, setting: &Setting, value: &[u8]) -> Option<Fix> {
    match (&setting.origin, &request.script) {
        (Origin::Script(place), Some(script)) if !is_foreign(script, place) => {
            Some(replace(script, place, setting.with_value(quoted(value)).word()))
        }
        _ => with_value(request, setting, value),
    }
}

/// sbatch drops the `b` of TORQUE's `4gb`, so the value is shorter than what is written.
fn through_unit(script: &Script, mut value: Place) -> Place {
    value.span.end += usize::from(matches!(script.text.get(value.span.end), Some(b'b' | b'B')));
    value
}

/// Takes the option away, wherever it came from.
pub fn without(request: &Request, setting: &Setting) -> Fix {
    match (&setting.origin, &request.script) {
        (Origin::Script(place), Some(script)) => remove(script, place),
        (Origin::Environment(variable), _) => Fix::Unset(variable.clone()),
        _ => Fix::Remove(format!("--{}", setting.name).into()),
    }
}
