//! Names the cause of a TOML syntax error, where it is one that people often make.

use super::reader::{Reader, boolean_meant};
use crate::text::{escaped, shown};

pub fn explain(error: &toml::de::Error, text: &str, reader: &mut Reader) {
    let not_toml = format!("the file is not TOML: {}", escaped(error.message()));
    let Some(span) = error.span() else {
        return reader.mistake(0..0, not_toml, "");
    };
    let (before, rest) = text.split_at_checked(span.start).unwrap_or((text, ""));
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = text.get(line_start..).and_then(|tail| tail.lines().next()).unwrap_or_default();

    if line.contains('\r') || line.starts_with("```") {
        let (message, help) = if line.contains('\r') {
            ("the lines end in a bare CR", "save the file again with LF or CRLF line ends")
        } else {
            ("this is a Markdown fence, not TOML", "delete this line and the one that closes it")
        };
        return reader.mistake(span, message, help);
    }

    let typographic = line.char_indices().find(|(_, c)| "“”„‘’\u{A0}".contains(*c));
    if let Some((offset, character)) =
        typographic.filter(|(offset, _)| line_start + offset >= span.start)
    {
        let (name, plain) = if character == '\u{A0}' {
            ("a no-break space", "space")
        } else {
            ("a typographic quote", "\"")
        };
        let start = line_start + offset;
        let help = format!("type a plain {plain} in its place");
        return reader.mistake(
            start..start + character.len_utf8(),
            format!("this is {name}"),
            help,
        );
    }

    let start = before.rfind(['=', '[', '{', ',', '\n']).map_or(0, |delimiter| delimiter + 1);
    let end = span.start + rest.find([',', ']', '}', '#', '\n']).unwrap_or(rest.len());
    let raw = text.get(start..end).unwrap_or_default();
    let value = raw.trim();
    let follows_a_key = before.get(line_start..).is_some_and(|head| head.contains('='));
    if follows_a_key
        && !value.is_empty()
        && !value.contains(['"', '\'', '='])
        && !value.starts_with('[')
    {
        let start = start + (raw.len() - raw.trim_start().len());
        let (message, help) = match boolean_meant(value) {
            Some(meant) => {
                ("TOML has only true and false, in lower case".into(), format!("write {meant}"))
            }
            None => {
                (format!("{} needs quotes", shown(value)), format!("write \"{}\"", shown(value)))
            }
        };
        return reader.mistake(start..start + value.len(), message, help);
    }
    reader.mistake(span, not_toml, "");
}
