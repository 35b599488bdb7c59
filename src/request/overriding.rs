//! Where Slurm does more than let the later value of an option replace the earlier.

use std::rc::Rc;

use bstr::{BString, ByteSlice};

use super::component::{Component, Setting};
use crate::slurm::Opt;
use crate::slurm::release::Release;
use crate::slurm::values::keywords::{self, MAIL_TYPES};

/// Each pair is one setting in Slurm, so the later undoes the earlier.
const OPPOSITES: [[Opt; 2]; 6] = [
    [Opt::Requeue, Opt::NoRequeue],
    [Opt::Bell, Opt::NoBell],
    [Opt::Exclusive, Opt::Oversubscribe],
    [Opt::CoreSpec, Opt::ThreadSpec],
    [Opt::Nodelist, Opt::Nodefile],
    [Opt::GpuBind, Opt::TresBind],
];

/// Lays `later` over what is in force.
pub fn apply(component: &mut Component, later: impl Into<Rc<Setting>>, release: Release) {
    let later = later.into();
    if let Some(undone) = opposite(later.name) {
        undo(component, undone);
    }
    let earlier = component.value(later.name).unwrap_or_default();
    let combined = match later.name {
        Opt::MailType if keywords::mail_types_accumulate(release) => {
            merge_mail_types(earlier, later.text())
        }
        Opt::Switches => merge_switches(earlier, later.text()),
        Opt::KillOnInvalidDep if earlier.eq_ignore_ascii_case(b"yes") => return,
        Opt::Requeue if later.value.is_none() && !earlier.is_empty() => return,
        _ => None,
    };
    component.set(combined.map_or_else(|| later.clone(), |value| later.with_value(value).into()));
}

/// What a variable such as `SBATCH_REQUEUE=0` does. Nothing takes `--ignore-pbs` back.
pub fn clear(component: &mut Component, flag: Opt) {
    if flag == Opt::IgnorePbs {
        return;
    }
    [Some(flag), opposite(flag)].into_iter().flatten().for_each(|name| undo(component, name));
}

/// Nothing takes `--requeue=expedite` back: neither `--no-requeue`, nor a bare `--requeue`.
fn undo(component: &mut Component, name: Opt) {
    if name != Opt::Requeue || component.value(name).is_none_or(<[u8]>::is_empty) {
        component.remove(name);
    }
}

fn opposite(name: Opt) -> Option<Opt> {
    let pair = OPPOSITES.into_iter().find(|pair| pair.contains(&name))?;
    pair.into_iter().find(|other| *other != name)
}

/// Repeated `--mail-type` options accumulate, and a later NONE does not clear them. Only known types are
/// kept, so the value cannot grow without end.
fn merge_mail_types(earlier: &[u8], later: &[u8]) -> Option<BString> {
    let has = |list: &[u8], name: &str| {
        list.split_str(",").any(|item| item.eq_ignore_ascii_case(name.as_bytes()))
    };
    let mut types: Vec<&[u8]> = MAIL_TYPES
        .iter()
        .filter(|name| **name != "NONE" && has(earlier, name) && !has(later, name))
        .map(|name| name.as_bytes())
        .collect();
    (!types.is_empty()).then(|| {
        types.extend((!later.is_empty() && !has(later, "NONE")).then_some(later));
        types.join(&b","[..]).into()
    })
}

/// `--switches` is `COUNT@TIME`, and a half that is left out stays as it was.
fn merge_switches<'v>(earlier: &'v [u8], later: &'v [u8]) -> Option<BString> {
    /// Longer than any that Slurm takes. Copying a huge one for each repeat would be quadratic.
    const LONGEST: usize = 64;
    let halves = |value: &'v [u8]| value.split_once_str("@").unwrap_or((value, b""));
    let (earlier, later) = (halves(earlier.get(..LONGEST).unwrap_or(earlier)), halves(later));
    match (later, earlier) {
        ((b"", time), (count @ [_, ..], _)) | ((count, b""), (_, time @ [_, ..])) => {
            Some([count, b"@", time].concat().into())
        }
        _ => None,
    }
}
