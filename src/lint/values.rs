//! Each option's value, from the script, the environment or the command line.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::mistakes::{Effect, Mistakes};
use super::{Submission, ambiguous_time, edit, expansion, gpus, names, repairs, spellings};
use crate::findings::{Fix, Id};
use crate::request::{Origin, Request, Setting};
use crate::slurm::Opt;
use crate::slurm::directives::Directive;
use crate::slurm::options::{Argument, OptionSpec, Table};
use crate::slurm::release::{Release, Releases};
use crate::slurm::values::keywords::MAIL_TYPES;
use crate::slurm::values::{Grammar as Kind, array, digits, leading_number};
use crate::slurm::words::Place;
use crate::text::{nearest, shown};

/// Slurm looks up or parses these, so it refuses a value that is not what was meant.
const LOOKED_UP: [Opt; 6] =
    [Opt::Begin, Opt::Constraint, Opt::Dependency, Opt::Gres, Opt::Nodelist, Opt::Partition];

/// Their values are names that the user makes up.
const NAMES: [Opt; 5] = [Opt::Chdir, Opt::Error, Opt::Input, Opt::JobName, Opt::Output];

/// What a value must be, where we know enough to say.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grammar {
    Quantity(Kind),
    Array,
    MailTypes,
    Gres,
    Gpus,
    Free,
}

pub fn check(submission: Submission<'_>, mistakes: &mut Mistakes) {
    let Submission { request, line, table, .. } = submission;
    let in_force = || request.components.iter().flat_map(|component| component.settings());
    if let Some(script) = &request.script {
        let live: BTreeSet<_> = in_force()
            .filter_map(|setting| match &setting.origin {
                Origin::Script(place) => Some((place.span.start, &setting.name)),
                _ => None,
            })
            .collect();
        let translated = script.foreign.options.values().map(|option| &option.directive);
        for directive in script.directives.sections.iter().flatten().chain(translated) {
            let is_live = live.contains(&(directive.place.span.start, &directive.name));
            check_one(submission, &setting_of(directive), is_live, mistakes);
        }
    }
    let mut seen = BTreeSet::new();
    for setting in in_force() {
        if matches!(&setting.origin, Origin::Environment(name) if seen.insert(name)) {
            check_one(submission, setting, true, mistakes);
        }
    }
    let live: BTreeSet<*const Setting> = in_force().map(std::ptr::from_ref).collect();
    for setting in line.settings().filter(|setting| setting.value.is_some()) {
        match typed_word(setting).filter(|word| names::with_one_dash(word, table).is_some()) {
            Some(word) => names::one_dash_argument(word, table, Effect::Silent, mistakes),
            None => check_one(submission, setting, live.contains(&&raw const **setting), mistakes),
        }
    }
}

pub fn setting_of(Directive { name, value, place }: &Directive) -> Setting {
    Setting { name: name.clone(), value: value.clone(), origin: Origin::Script(place.clone()) }
}

pub fn is_refused(table: Table<'_>, directive: &Directive) -> bool {
    let fault = || Grammar::of(table.get(directive.name)?).fault(directive.value.as_ref()?);
    fault() == Some(Effect::StopsTheJob)
}

fn typed_word(setting: &Setting) -> Option<&[u8]> {
    match &setting.origin {
        Origin::CommandLine(words) => words.first().map(|word| word.as_slice()),
        _ => None,
    }
}

fn check_one(
    submission: Submission<'_>,
    setting: &Setting,
    is_live: bool,
    mistakes: &mut Mistakes,
) {
    if setting.name == Opt::Exclusive && !mistakes.has_settled(setting) {
        exclusive(submission.request, setting, mistakes);
    }
    let spec = submission.table.get(setting.name);
    let Some(spec) = spec.filter(|spec| spec.argument == Argument::Required) else {
        if is_live && !mistakes.has_settled(setting) {
            spellings::check(submission.request, setting, mistakes);
        }
        return;
    };
    let grammar = match Grammar::of(spec) {
        // A profile that demands a GPU gives the same fix for what is typed.
        Grammar::Gres if typed_word(setting).is_some() => Grammar::Free,
        grammar => grammar,
    };
    // Slurm reads these as it meets them, so it refuses even one that a later one replaces.
    let is_read_at_once = matches!(grammar, Grammar::Quantity(_) | Grammar::MailTypes);
    let fault = grammar.fault(setting.text());
    if mistakes.has_settled(setting) || !(is_live || is_read_at_once && fault.is_some()) {
        return;
    }
    let request = submission.request;
    let if_garbled = fault.unwrap_or(Effect::stopping_if(LOOKED_UP.contains(&setting.name)));
    if setting.is_empty() {
        empty(request, setting, is_read_at_once, mistakes);
    } else if expansion::check(submission, setting, if_garbled, mistakes) {
    } else if setting.text().starts_with(b"=") {
        letter_with_equals(request, setting, if_garbled, mistakes);
    } else if let Some(effect) = fault {
        unreadable(request, setting, grammar, effect, mistakes);
    } else if setting.name == Opt::Time {
        ambiguous_time::check(request, setting, mistakes);
    } else if NAMES.contains(&setting.name) {
        cut_at_hash(request, setting, mistakes);
    } else {
        spellings::check(request, setting, mistakes);
    }
}

impl Grammar {
    fn of(spec: &OptionSpec) -> Self {
        match (spec.grammar, spec.name) {
            (_, Opt::Array) => Self::Array,
            (_, Opt::MailType) => Self::MailTypes,
            (_, Opt::Gres) => Self::Gres,
            (_, Opt::Gpus | Opt::GpusPerNode | Opt::GpusPerSocket | Opt::GpusPerTask) => Self::Gpus,
            (_, Opt::NtasksPerNode) => Self::Quantity(Kind::Positive),
            (Kind::Time | Kind::Size | Kind::Count | Kind::Positive | Kind::Nodes, _) => {
                Self::Quantity(spec.grammar)
            }
            (Kind::Signed, _) => Self::Quantity(Kind::Count),
            _ => Self::Free,
        }
    }

    fn fault(self, value: &[u8]) -> Option<Effect> {
        let is_refused = match self {
            // Slurm takes `-5`, and makes nonsense of it.
            Self::Quantity(Kind::Time)
                if value != b"-1" && value.strip_prefix(b"-").and_then(digits).is_some() =>
            {
                return Some(Effect::Silent);
            }
            Self::Quantity(kind) => kind.quantity(value).is_none(),
            Self::Array => array::size(value.strip_suffix(b",").unwrap_or(value)).is_none(),
            // One known type is enough for Slurm, which skips the others.
            Self::MailTypes if value.split_str(",").any(is_mail_type) => {
                let is_sound = |item: &[u8]| item.is_empty() || is_mail_type(item);
                return (!value.split_str(",").all(is_sound)).then_some(Effect::Silent);
            }
            Self::MailTypes => true,
            Self::Gres => gpus::repaired("gres", value).is_some(),
            Self::Gpus => gpus::repaired("gpus", value).is_some(),
            Self::Free => false,
        };
        is_refused.then_some(Effect::StopsTheJob)
    }

    /// What the value should be like, and one that is.
    fn advice(self, value: &[u8]) -> (&'static str, String) {
        let number = leading_number(value).map_or(1, |(number, _)| number.max(1)).to_string();
        let gpus_meant =
            |option| gpus::repaired(option, value).unwrap_or_default().to_str_lossy().into_owned();
        match self {
            Self::Quantity(Kind::Time) => (
                "minutes, H:M:S or D-H:M:S",
                repairs::time(value).unwrap_or_else(|| "1:00:00".into()),
            ),
            Self::Quantity(Kind::Size) => (
                "a whole number with K, M, G or T",
                repairs::size(value).unwrap_or_else(|| "1G".into()),
            ),
            Self::Quantity(Kind::Nodes) => ("a number, or MIN-MAX", number),
            Self::Quantity(Kind::Positive) => ("a whole number above zero", number),
            Self::Quantity(_) | Self::Free => ("a whole number", number),
            Self::Gres => ("GPUs as gpu:COUNT or gpu:TYPE:COUNT", gpus_meant("gres")),
            Self::Gpus => ("COUNT or TYPE:COUNT", gpus_meant("gpus")),
            Self::Array => {
                ("indices such as 1-10 or 1,3,5", repairs::array(value).unwrap_or(number))
            }
            Self::MailTypes => {
                let meant = |item: &[u8]| match item.to_ascii_uppercase().as_slice() {
                    b"START" => Some("BEGIN"),
                    b"FINISH" | b"DONE" | b"COMPLETE" => Some("END"),
                    b"ABORT" | b"ERROR" => Some("FAIL"),
                    _ => nearest(&item.to_str_lossy(), MAIL_TYPES),
                };
                let types: Vec<_> =
                    value.split_str(",").take(MAIL_TYPES.len()).filter_map(meant).collect();
                ("types such as BEGIN, END, FAIL or ALL", types.join(","))
            }
        }
    }
}

pub fn is_mail_type(item: &[u8]) -> bool {
    MAIL_TYPES.iter().any(|known| item.eq_ignore_ascii_case(known.as_bytes()))
}

fn unreadable(
    request: &Request,
    setting: &Setting,
    grammar: Grammar,
    effect: Effect,
    mistakes: &mut Mistakes,
) {
    let id = match grammar {
        Grammar::Quantity(Kind::Time) => Id::BadTime,
        Grammar::Quantity(Kind::Size) => Id::BadSize,
        _ => Id::BadValue,
    };
    mistakes.add(id, effect, |finding| {
        let (form, sample) = grammar.advice(setting.text());
        let finding = finding
            .saying(format!("--{} takes {form}, not \"{}\"", setting.name, shown(setting.text())))
            .at(request.source(setting));
        match resources_parted(request, setting) {
            Some(fix) => {
                finding.fix(fix).aside("sbatch takes the next resource for part of this one")
            }
            None => {
                let is_safe = repairs::has_one_reading(id, setting.text());
                let fix = edit::with_value(request, setting, sample.as_bytes());
                finding.fix(fix.map(|fix| fix.safe_if(is_safe)))
            }
        }
    });
}

/// In `#PBS -l`, some values run to the next comma and others to the next colon.
fn resources_parted(request: &Request, setting: &Setting) -> Option<Fix> {
    let (Origin::Script(place), Some(script)) = (&setting.origin, &request.script) else {
        return None;
    };
    let (own, _) =
        setting.text().split_once_str("=").filter(|_| edit::is_foreign(script, place))?;
    let mut delimiter = edit::part_of(script, place, setting.text())?;
    delimiter.span.start += own.rfind_byteset(":,")?;
    delimiter.span.end = delimiter.span.start + 1;
    Some(edit::replace(script, &delimiter, " -l "))
}

/// Outside a script, an empty value is the way to switch off a directive or a default.
fn empty(request: &Request, setting: &Setting, is_read_at_once: bool, mistakes: &mut Mistakes) {
    let refusing = match setting.name {
        _ if is_read_at_once => Some(Releases::ALL),
        Opt::Begin | Opt::Hint | Opt::OpenMode => Some(Releases::ALL),
        _ if !matches!(setting.origin, Origin::Script(_)) => return,
        Opt::Comment => return,
        Opt::Gres => Some(Releases::until(Release::V22_05)),
        Opt::Partition => Some(Releases::until(Release::V24_11)),
        _ => None,
    };
    let report = |mistakes: &mut Mistakes, effect, outcome| {
        mistakes.add(Id::EmptyValue, effect, |finding| {
            finding
                .saying(format!("--{} has an empty value, which {outcome}", setting.name))
                .at(request.source(setting))
                .fix(edit::without(request, setting))
                .aside("or give it a value")
        });
    };
    let refusal = |mistakes: &mut Mistakes| report(mistakes, Effect::StopsTheJob, "Slurm refuses");
    if !refusing.is_some_and(|releases| mistakes.on(releases, refusal)) {
        report(mistakes, Effect::Silent, "asks for nothing");
    }
}

/// `-p=gpu` names the partition "=gpu".
fn letter_with_equals(
    request: &Request,
    setting: &Setting,
    effect: Effect,
    mistakes: &mut Mistakes,
) {
    mistakes.add(Id::BadValue, effect, |finding| {
        let meant = setting.text().trim_start_with(|c| c == '=');
        finding
            .saying(format!(
                "the = is part of the value here, so --{} gets \"{}\"",
                setting.name,
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(edit::respelt(request, setting, meant))
    });
}

/// `--exclusive=true`.
fn exclusive(request: &Request, setting: &Setting, mistakes: &mut Mistakes) -> Option<()> {
    let is_among = |words: &[&str]| {
        words.iter().any(|word| setting.text().eq_ignore_ascii_case(word.as_bytes()))
    };
    (!setting.text().is_empty() && !is_among(Kind::Sharing.keywords())).then_some(())?;
    mistakes.add(Id::BadValue, Effect::StopsTheJob, |finding| {
        let fix = match (&setting.origin, &request.script) {
            _ if is_among(&["0", "no", "false", "off"]) => Some(edit::without(request, setting)),
            _ if is_among(&["users"]) => edit::with_value(request, setting, b"user"),
            (Origin::Script(place), Some(script)) => {
                Some(edit::replace(script, place, "--exclusive"))
            }
            (Origin::Environment(_), _) => edit::with_value(request, setting, b"exclusive"),
            _ => Some(Fix::Use("--exclusive".into())),
        };
        finding
            .saying(format!(
                "--exclusive takes no value, or one such as user or mcs, not \"{}\"",
                shown(setting.text())
            ))
            .at(request.source(setting))
            .fix(fix)
    });
    Some(())
}

/// `-o run#2.out`. A `#` starts a comment even inside a word.
fn cut_at_hash(request: &Request, setting: &Setting, mistakes: &mut Mistakes) -> Option<()> {
    let (Origin::Script(place), Some(script)) = (&setting.origin, &request.script) else {
        return None;
    };
    let after = script.text.get(place.span.end..).filter(|after| after.starts_with(b"#"))?;
    let mut words = after.lines().next()?.fields_with(char::is_whitespace);
    let tail = words.next()?;
    let is_part_of_a_name = tail.get(1).is_some_and(u8::is_ascii_digit)
        || tail.trim_end_with(|c| c == '.').find_byteset("./%").is_some();
    let is_prose = words.next().is_some_and(|next| !matches!(next, [b'-' | b'#', ..]));
    (is_part_of_a_name && !is_prose).then_some(())?;
    mistakes.settle(place.line);
    mistakes.add(Id::BadValue, Effect::Silent, |finding| {
        let lost = Place { line: place.line, span: place.span.end..place.span.end + tail.len() };
        finding
            .saying(format!(
                "# starts a comment here, so --{} gets only \"{}\"",
                setting.name,
                shown(setting.text())
            ))
            .at(edit::source(script, &lost))
            .fix(edit::replace(script, &lost, tail.replace("#", "\\#")))
    });
    Some(())
}
