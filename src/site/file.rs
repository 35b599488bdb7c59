//! The site file's text, and its mistakes as messages.

use std::borrow::Cow;

use bstr::{BString, ByteSlice};

use super::reader::{Mistake, Reader};
use crate::failure::{Diagnostic, Failure, Status};
use crate::findings::Excerpt;
use crate::text::escaped;

pub const EXAMPLE: &str = include_str!("../../wrappers.toml");

/// More would only bury the first.
const MOST_MISTAKES_SHOWN: usize = 20;

#[derive(Debug)]
pub struct SiteFile {
    /// `None` for the built-in example.
    pub path: Option<BString>,
    pub(super) text: Cow<'static, str>,
}

impl SiteFile {
    pub fn example() -> Self {
        Self { path: None, text: EXAMPLE.into() }
    }

    pub fn new(path: BString, bytes: Vec<u8>) -> Result<Self, Failure> {
        match String::from_utf8(bytes) {
            // TOML would keep a CR inside a multi-line string, such as a test's script.
            Ok(text) => {
                let text = text.trim_start_matches('\u{FEFF}');
                // Every call comes by here, and one byte is found much faster than two.
                let text =
                    if text.contains('\r') { text.replace("\r\n", "\n") } else { text.into() };
                Ok(Self { path: Some(path), text: text.into() })
            }
            Err(error) => {
                let at = error.utf8_error().valid_up_to();
                let diagnostic = Diagnostic {
                    message: "the site file is not UTF-8".into(),
                    excerpt: Some(Excerpt::new(&path, error.as_bytes(), at..at + 1)),
                    help: Some("save it again with the encoding UTF-8".into()),
                };
                Err(Failure { status: Status::SiteFile, diagnostics: vec![diagnostic] })
            }
        }
    }

    /// For messages.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or_else(|| "the built-in example".into(), escaped)
    }

    pub fn excerpt(&self, span: std::ops::Range<usize>) -> Excerpt {
        let path = self.path.as_ref().map_or(&b"wrappers.toml"[..], |path| path.as_bytes());
        Excerpt::new(path, self.text.as_bytes(), span)
    }

    pub(super) fn unless_mistaken(&self, reader: Reader) -> Result<(), Failure> {
        if reader.mistakes.is_empty() { Ok(()) } else { Err(self.failure(reader.mistakes)) }
    }

    pub(super) fn failure(&self, mistakes: Vec<Mistake>) -> Failure {
        Failure { status: Status::SiteFile, diagnostics: self.diagnostics(mistakes) }
    }

    /// In the order of the file, and each once, though several profiles may inherit it.
    pub(super) fn diagnostics(&self, mut mistakes: Vec<Mistake>) -> Vec<Diagnostic> {
        mistakes.sort_by(|one, other| {
            (one.span.start, &one.message).cmp(&(other.span.start, &other.message))
        });
        mistakes.dedup_by(|one, other| one.span == other.span && one.message == other.message);
        let hidden = mistakes.len().saturating_sub(MOST_MISTAKES_SHOWN);
        let shown = mistakes.into_iter().take(MOST_MISTAKES_SHOWN).map(
            |Mistake { span, message, help }| Diagnostic {
                message,
                excerpt: Some(self.excerpt(span)),
                help: Some(help).filter(|help| !help.is_empty()),
            },
        );
        let more = Diagnostic { message: format!("and {hidden} more"), excerpt: None, help: None };
        shown.chain((hidden > 0).then_some(more)).collect()
    }
}
