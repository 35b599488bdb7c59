//! Where Slurm does more than let the later value of an option replace the earlier.

use std::rc::Rc;

use bstr::{BString, ByteSlice};

use super::component::{Component, Origin, Setting};
use crate::slurm::families;
use crate::slurm::values::keywords::MAIL_TYPES;

/// Each pair is one setting in Slurm, so the later undoes the earlier.
const OPPOSITES: [[&str; 2]; 5] = [
    ["requeue", "no-requeue"],
    ["bell", "no-bell"],
    ["exclusive", "oversubscribe"],
    ["core-spec", "thread-spec"],
    ["nodelist", "nodefile"],
];

/// Lays `later` over what is in force.
pub fn apply(component: &mut Component, later: impl Into<Rc<Setting>>) {
    let later = later.into();
    if let Some(undone) = opposite(&later.name) {
        component.remove(undone);
    }
    let earlier = component.value(&later.name).unwrap_or_default();
    let combined = match later.name.as_ref() {
        "mail-type" => more_mail_types(earlier, later.text()),
        "switches" => both_halves(earlier, later.text()),
        "kill-on-invalid-dep" if earlier.eq_ignore_ascii_case(b"yes") => return,
        _ => None,
    };
    component.set(combined.map_or_else(|| later.clone(), |value| later.with_value(value).into()));
}

/// What a variable such as `SBATCH_REQUEUE=0` does. Nothing takes `--ignore-pbs` back.
pub fn clear(component: &mut Component, flag: &str) {
    if flag == "ignore-pbs" {
        return;
    }
    [Some(flag), opposite(flag)].into_iter().flatten().for_each(|name| component.remove(name));
}

fn opposite(name: &str) -> Option<&'static str> {
    let pair = OPPOSITES.into_iter().find(|pair| pair.contains(&name))?;
    pair.into_iter().find(|other| *other != name)
}

/// Types add up, and not even NONE takes one away. Only known ones are kept, so the value cannot grow without end.
fn more_mail_types(earlier: &[u8], later: &[u8]) -> Option<BString> {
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

/// `COUNT@TIME`, where a half that is left out stays as it was.
fn both_halves<'v>(earlier: &'v [u8], later: &'v [u8]) -> Option<BString> {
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

/// Drops what Slurm drops once it has read a component.
pub fn settle(component: &mut Component) {
    for rivals in [families::MEMORY, families::CPU] {
        // One from the command line or the script clears those that came from variables.
        if rivals.iter().filter_map(|name| component.get(name)).any(|rival| !is_variable(rival)) {
            component.retain(|setting| {
                !(is_variable(setting) && rivals.contains(&setting.name.as_ref()))
            });
        }
    }
    // The hint gives way, unless it alone is from the command line or the script.
    let Some(hint) = component.get("hint") else { return };
    let beats_hint =
        |rival: &Setting| is_variable(hint) || !is_variable(rival) && !binds_nothing(rival);
    if component.settings().any(|setting| is_rival_of_hint(setting) && beats_hint(setting)) {
        component.remove("hint");
    } else {
        component.retain(|setting| !is_rival_of_hint(setting));
    }
}

fn is_variable(setting: &Setting) -> bool {
    matches!(setting.origin, Origin::Environment(_))
}

fn is_rival_of_hint(setting: &Setting) -> bool {
    setting.name != "hint" && families::are_rivals("hint", &setting.name)
}

fn binds_nothing(setting: &Setting) -> bool {
    let is_about_output = |item| ["v", "verbose", "q", "quiet"].map(str::as_bytes).contains(&item);
    setting.name == "cpu-bind" && setting.text().split_str(",").all(is_about_output)
}
