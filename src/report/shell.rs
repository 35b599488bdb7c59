//! Writes words so that a shell reads back the same bytes.

use std::fmt::Write;

use bstr::{BString, ByteSlice};

use crate::environment::Changes;
use crate::text::is_unprintable;

/// For any POSIX shell. Bytes that a terminal must not see take the `$'...'` of bash, zsh and ksh.
pub fn quote(word: impl AsRef<[u8]>) -> String {
    let word = word.as_ref();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-+=.,:/@%".contains(byte);
    match word.to_str() {
        // zsh expands a leading `=`.
        Ok(text) if !text.is_empty() && word.iter().all(is_plain) && !text.starts_with('=') => {
            text.into()
        }
        Ok(text) if !text.contains(is_unprintable) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let mut quoted = String::from("$'");
            for &byte in word {
                if is_plain(&byte) || byte == b' ' {
                    quoted.push(byte.into());
                } else {
                    // Octal, as some shells read more than two hexadecimal digits.
                    let _ = write!(quoted, "\\{byte:03o}");
                }
            }
            quoted + "'"
        }
    }
}

pub fn join<W: AsRef<[u8]>>(words: impl IntoIterator<Item = W>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// A line that runs `argv` with the environment changed.
pub fn command_line(changes: &Changes, argv: &[BString]) -> String {
    let mut words: Vec<BString> = Vec::new();
    if !changes.is_empty() {
        words.push("env".into());
        words.extend(
            changes
                .iter()
                .filter(|(_, value)| value.is_none())
                .flat_map(|(name, _)| ["-u".into(), name.clone()]),
        );
        words.extend(
            changes
                .iter()
                .filter_map(|(name, value)| Some(bstr::join("=", [name, value.as_ref()?]).into())),
        );
        if argv.first().is_some_and(|program| program.contains(&b'=')) {
            // env would take the program for one more variable.
            words.extend(["nice", "-n", "0"].map(BString::from));
        }
    }
    join(words.iter().chain(argv))
}

/// Also for an sh that lacks `$'...'`, as Debian's does.
pub fn quote_for_sh(word: &[u8]) -> String {
    in_single_quotes(word, |character| match character {
        b"'" => Some(r"\'".into()),
        // A command substitution would drop it.
        b"\n" => None,
        _ => is_unseen(character).then(|| format!("\"$(printf '{}')\"", octal(character))),
    })
}

pub fn quote_for_fish(word: &[u8]) -> String {
    in_single_quotes(word, |character| match character {
        b"'" | b"\\" => Some(format!("\\{}", character.as_bstr())),
        _ => is_unseen(character)
            .then(|| character.iter().map(|byte| format!("\\X{byte:02x}")).collect()),
    })
}

pub fn quote_for_tcsh(word: &[u8]) -> String {
    in_single_quotes(word, |character| match character {
        // History is expanded even inside quotes, where a backslash's meaning is a setting.
        b"'" | b"\\" | b"!" => Some(format!("\\{}", character.as_bstr())),
        b"\n" => Some("'\\\n'".into()),
        _ => is_unseen(character).then(|| format!("\"`printf '{}'`\"", octal(character))),
    })
}

pub fn quote_for_tcl(word: &str) -> String {
    let escape = |character: char| match character {
        '"' | '$' | '[' | ']' | '{' | '}' | '\\' => format!("\\{character}"),
        _ if is_unprintable(character) => format!("\\u{:04x}", u32::from(character)),
        _ => character.into(),
    };
    format!("\"{}\"", word.chars().map(escape).collect::<String>())
}

/// `outside` spells the characters that cannot stand inside the quotes.
fn in_single_quotes(word: &[u8], outside: impl Fn(&[u8]) -> Option<String>) -> String {
    let mut quoted = String::from("'");
    for (start, end, character) in word.char_indices() {
        match word.get(start..end).and_then(&outside) {
            Some(spelt) => quoted.extend(["'", &spelt, "'"]),
            None => quoted.push(character),
        }
    }
    quoted + "'"
}

fn is_unseen(character: &[u8]) -> bool {
    character.to_str().map_or(true, |text| text.contains(is_unprintable))
}

fn octal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:03o}")).collect()
}
