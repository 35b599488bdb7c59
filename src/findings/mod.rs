//! What slurmwrap has to say about a request. Knows no output format.

mod excerpt;
mod id;

use std::borrow::Cow;

use bstr::BString;

pub use excerpt::Excerpt;
pub use id::Id;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

/// Users' text in `message` and `aside` has been through `text::shown`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub id: Cow<'static, str>,
    pub severity: Severity,
    pub message: String,
    pub source: Option<Source>,
    pub fix: Option<Fix>,
    /// Shown in brackets after the fix, or alone as a note.
    pub aside: Option<String>,
    /// The site's own words, as it wrote them.
    pub advice: Option<String>,
}

/// Where the offending value came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(Excerpt),
    Arguments(Vec<BString>),
    Variable {
        name: BString,
        value: BString,
    },
    /// An option that the site added, with the reason.
    Site {
        word: BString,
        reason: String,
    },
}

/// What to do about a finding. The words are unquoted; the report quotes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// This option, in place of the one that the finding points at.
    Use(BString),
    /// This option, on the command line or in a directive.
    Add(BString),
    /// The option of this name, wherever the finding points.
    Remove(BString),
    Unset(BString),
    /// This line, as the script's second.
    InsertDirective(BString),
    /// This command, in place of the one that was called.
    Call(BString),
    /// On the command line.
    MoveBefore {
        word: BString,
        other: BString,
    },
}

impl Finding {
    /// A finding with the severity that its id has unless the site says otherwise.
    pub fn new(id: Id, message: impl Into<String>) -> Self {
        Self::named(id.name().into(), id.severity(), message.into())
    }

    pub fn named(id: Cow<'static, str>, severity: Severity, message: String) -> Self {
        Self { id, severity, message, source: None, fix: None, aside: None, advice: None }
    }

    pub fn at(self, source: impl Into<Option<Source>>) -> Self {
        Self { source: source.into(), ..self }
    }

    pub fn fix(self, fix: impl Into<Option<Fix>>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn aside(self, aside: impl Into<String>) -> Self {
        Self { aside: Some(aside.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
