//! Values that are not among an option's words, or that only some releases understand.

use bstr::ByteSlice;

use super::edit;
use super::mistakes::{Effect, Mistakes};
use crate::findings::Id;
use crate::request::{Request, Setting};
use crate::slurm::Opt;
use crate::slurm::release::{Release, Releases};
use crate::slurm::values::{gres, nodes};
use crate::text::{listed, nearest, shown};

/// An option's word, and the last release that does not know it.
const NEWER_WORDS: [(Opt, &str, Release); 3] = [
    (Opt::Exclusive, "topo", Release::V23_11),
    (Opt::Exclusive, "allocation", Release::V25_11),
    (Opt::Requeue, "expedite", Release::V25_05),
];

/// For a setting that is in force, and whose value is otherwise sound.
pub fn check(request: &Request, setting: &Setting, mistakes: &mut Mistakes) {
    let value = setting.text();
    let is = |word: &str| value.eq_ignore_ascii_case(word.as_bytes());
    let mut refused = |releases, meant: Option<&[u8]>| {
        mistakes.on(releases, |mistakes| {
            mistakes.add(Id::BadValue, Effect::StopsTheJob, |finding| {
                let fix = match meant {
                    Some(meant) => edit::with_value(request, setting, meant),
                    None => Some(edit::without(request, setting)),
                };
                finding
                    .saying(format!("--{} does not take \"{}\"", setting.name, shown(value)))
                    .at(request.source(setting))
                    .fix(fix)
            });
        });
    };
    if let Some(&(.., last)) =
        NEWER_WORDS.iter().find(|(option, word, _)| setting.name == *option && is(word))
    {
        return refused(Releases::until(last), None);
    }
    match setting.name {
        Opt::Requeue if !value.is_empty() => refused(Releases::ALL, None),
        Opt::Gres => {
            if let Some(releases) = releases_that_refuse_gres(value) {
                refused(releases, Some(&plain_gres(value)));
            }
        }
        Opt::Nodes if value.find_byteset(",:").is_some() => {
            let ends =
                nodes::range(value).and_then(|it| Some(format!("{}-{}", it.least, it.most?)));
            refused(Releases::until(Release::V22_05), ends.as_ref().map(String::as_bytes));
        }
        Opt::Export if is("NIL") => nil_as_a_name(request, setting, mistakes),
        Opt::Hint | Opt::OpenMode => unknown_word(request, setting, mistakes),
        _ => {}
    }
}

/// The prefix changed from `gres:` to `gres/` in 23.11, which also brought `gpu=1`.
fn releases_that_refuse_gres(list: &[u8]) -> Option<Releases> {
    list.split_str(",").find_map(|entry| match entry {
        _ if entry.starts_with(b"gres:") => Some(Releases::since(Release::V23_11)),
        _ if entry.starts_with(b"gres/") || entry.starts_with(b"gpu=") => {
            Some(Releases::until(Release::V23_02))
        }
        [] => Some(Releases::until(Release::V22_05)),
        _ => None,
    })
}

/// The spelling that every release takes.
fn plain_gres(list: &[u8]) -> Vec<u8> {
    let entries = list.split_str(",").filter(|entry| !entry.is_empty());
    bstr::join(",", entries.map(|entry| gres::without_prefix(entry).replace("=", ":")))
}

fn nil_as_a_name(request: &Request, setting: &Setting, mistakes: &mut Mistakes) {
    mistakes.on(Releases::until(Release::V22_05), |mistakes| {
        mistakes.add(Id::BadValue, Effect::Silent, |finding| {
            finding
                .saying("--export takes NIL for the name of a variable before Slurm 23.02")
                .at(request.source(setting))
                .fix(edit::with_value(request, setting, b"NONE"))
        });
    });
}

fn unknown_word(request: &Request, setting: &Setting, mistakes: &mut Mistakes) {
    let words = setting.name.grammar().keywords();
    let is_known = |item: &[u8]| match setting.name {
        // Slurm looks only at the first letter.
        Opt::OpenMode => matches!(item, [b'a' | b'A' | b't' | b'T', ..]),
        _ => words.iter().chain(&["help"]).any(|word| item.eq_ignore_ascii_case(word.as_bytes())),
    };
    if setting.text().split_str(",").all(|item| item.is_empty() || is_known(item)) {
        return;
    }
    mistakes.add(Id::BadValue, Effect::StopsTheJob, |finding| {
        let meant = nearest(&setting.text().to_str_lossy(), words.iter().copied());
        finding
            .saying(format!(
                "--{} takes one of {}, not \"{}\"",
                setting.name,
                listed(words),
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(meant.and_then(|meant| edit::with_value(request, setting, meant.as_bytes())))
    });
}
