//! A value that does not fit its option's grammar, such as `--time=2h`.

use bstr::ByteSlice;

use crate::findings::{Fix, Id};
use crate::lint::collector::{Collector, Effect};
use crate::lint::{edit, repairs};
use crate::request::{Origin, Request, Setting};
use crate::slurm::Opt;
use crate::slurm::options::OptionSpec;
use crate::slurm::values::{Grammar, Validity, leading_number};
use crate::text::shown;

/// The grammar to hold the value to, if this file checks the option.
pub fn grammar_of(spec: &OptionSpec) -> Option<Grammar> {
    match spec.grammar {
        _ if spec.name == Opt::NtasksPerNode => Some(Grammar::Positive),
        Grammar::Array | Grammar::Gres | Grammar::MailTypes => Some(spec.grammar),
        grammar => grammar.is_quantity().then_some(grammar),
    }
}

/// `None` if Slurm reads the value as it was meant.
pub fn effect(grammar: Grammar, value: &[u8]) -> Option<Effect> {
    if grammar.has_gres_entries() {
        // `gpus:2` is well formed, and other resources may have forms that we do not know.
        return repairs::gpus(grammar, value).map(|_| Effect::StopsTheJob);
    }
    match grammar.validate(value) {
        Validity::Valid | Validity::Tolerated => None,
        Validity::Misread => Some(Effect::Silent),
        Validity::Refused => Some(Effect::StopsTheJob),
    }
}

/// Says in words what the grammar takes, and gives a value that it takes.
fn form_and_sample(grammar: Grammar, value: &[u8]) -> (&'static str, String) {
    let number = leading_number(value).map_or(1, |(number, _)| number.max(1)).to_string();
    let gpus = || repairs::gpus(grammar, value).unwrap_or_default().to_str_lossy().into_owned();
    match grammar {
        Grammar::Time => {
            ("minutes, H:M:S or D-H:M:S", repairs::time(value).unwrap_or("1:00:00".into()))
        }
        Grammar::Size => {
            ("a whole number with K, M, G or T", repairs::size(value).unwrap_or("1G".into()))
        }
        Grammar::Nodes => ("a number, or MIN-MAX", number),
        Grammar::Positive => ("a whole number above zero", number),
        Grammar::Gres => ("GPUs as gpu:COUNT or gpu:TYPE:COUNT", gpus()),
        Grammar::Gpus => ("COUNT or TYPE:COUNT", gpus()),
        Grammar::Array => {
            ("indices such as 1-10 or 1,3,5", repairs::array(value).unwrap_or(number))
        }
        Grammar::MailTypes => ("types such as BEGIN, END, FAIL or ALL", repairs::mail_types(value)),
        _ => ("a whole number", number),
    }
}

pub fn report(
    request: &Request,
    setting: &Setting,
    grammar: Grammar,
    effect: Effect,
    findings: &mut Collector,
) {
    let id = match grammar {
        Grammar::Time => Id::BadTime,
        Grammar::Size => Id::BadSize,
        _ => Id::BadValue,
    };
    findings.add(id, effect, |finding| {
        let (form, sample) = form_and_sample(grammar, setting.text());
        let finding = finding
            .saying(format!("--{} takes {form}, not \"{}\"", setting.name, shown(setting.text())))
            .at(request.source(setting));
        if repairs::has_placeholder(setting.text()) {
            return finding.aside(repairs::PLACEHOLDER_ADVICE);
        }
        match separate_pbs_resources(request, setting) {
            Some(fix) => {
                finding.fix(fix).aside("sbatch takes the next resource for part of this one")
            }
            None => {
                let is_safe = repairs::has_one_reading(grammar, setting.text());
                let fix = edit::with_value(request, setting, sample.as_bytes());
                finding.fix(fix.map(|fix| fix.safe_if(is_safe)))
            }
        }
    });
}

/// In `#PBS -l`, some values run to the next comma and others to the next colon. A second `-l`
/// ends either.
fn separate_pbs_resources(request: &Request, setting: &Setting) -> Option<Fix> {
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
