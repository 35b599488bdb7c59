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
