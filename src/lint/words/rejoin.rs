//! One value that was written as several words, such as `gpu:a100 2` or `BEGIN END`.

use bstr::ByteSlice;

use crate::lint::repairs;
use crate::slurm::Opt;
use crate::slurm::options::OptionSpec;
use crate::slurm::values::{Grammar, array, digits, gres};
use crate::slurm::words::Word;

/// `pieces` are the option's value and the words after it. `None` if those read as an explanation.
pub fn value(spec: &OptionSpec, pieces: &[&[u8]]) -> Option<Vec<u8>> {
    let (&given, strays) = pieces.split_first()?;
    let with = |joint: &str| {
        let bare = pieces.iter().map(|piece| piece.trim_with(|c| joint.contains(c)));
        bstr::join(joint, bare.filter(|piece| !piece.is_empty()))
    };
    let items = || strays.iter().flat_map(|it| it.split_str(",")).filter(|it| !it.is_empty());
    let list_of = |is_item: fn(&[u8]) -> bool| items().all(is_item).then(|| with(","));
    let is_number = |word: &[u8]| digits(word.trim_with(|c| c == ':')).is_some();
    match (spec.grammar, spec.name) {
        (Grammar::Time, _) => repairs::time(&with(" ")).map(Vec::from),
        // In `4000 4 GB`, the second size only says the first again.
        (Grammar::Size, _) if !items().any(has_digit) => repairs::size(&with(" ")).map(Vec::from),
        (Grammar::Gres, _) if ends_in_count(given) => list_of(|it| it.contains(&b':')),
        (Grammar::Gres | Grammar::Gpus, _) => {
            let value = with(":");
            let is_whole = match strays {
                [only] if matches!(given, b"gpu" | b"gpu:") && has_digit(only) => {
                    is_number(only) || only.first().is_some_and(u8::is_ascii_alphabetic)
                }
                // Slurm would read the 80GB of `gpu:a100 80GB` as a count.
                [only] => is_number(only),
                [kind, count] => {
                    is_name_with_digit(kind.trim_with(|c| c == ':')) && is_number(count)
                }
                _ => false,
            };
            (is_whole && !is_number(given))
                .then(|| repairs::gpus(spec.grammar, &value).unwrap_or(value))
        }
        (Grammar::MailTypes, _) => list_of(|it| Grammar::MailTypes.is_keyword(it)),
        (_, Opt::MailUser) => list_of(|it| it.contains(&b'@')),
        (_, Opt::Exclude | Opt::Nodelist | Opt::Partition | Opt::Constraint | Opt::Clusters) => {
            list_of(is_name_with_digit)
        }
        (_, Opt::Export) => list_of(|it| it.contains(&b'=')),
        (_, Opt::Dependency) if items().all(is_number) => Some(with(":")),
        (_, Opt::Dependency | Opt::Licenses) => list_of(|it| it.contains(&b':') && has_digit(it)),
        (_, Opt::Array) if matches!(strays, [[b'%', ..]]) => Some(bstr::concat(pieces)),
        (_, Opt::Array) => list_of(|it| array::size(it).is_some()),
        _ => None,
    }
}

/// What would join the words to the value, if they could as well be names as an explanation.
pub fn separator_if_in_doubt(spec: &OptionSpec, strays: &[Word]) -> Option<char> {
    match (spec.name, strays) {
        (Opt::Partition | Opt::Constraint | Opt::Clusters, _) => {
            let items = strays.iter().flat_map(|word| word.text.split_str(","));
            items.filter(|item| !item.is_empty()).all(is_name).then_some(',')
        }
        (_, [kind, count]) if spec.grammar.has_gres_entries() => {
            let is_name = is_name(kind.text.trim_with(|c| c == ':'));
            (is_name && digits(&count.text).is_some()).then_some(':')
        }
        _ => None,
    }
}

/// Whether the items of a value can be told from an explanation that follows them.
pub fn has_recognisable_items(spec: &OptionSpec) -> bool {
    ![Opt::Partition, Opt::Constraint, Opt::Clusters, Opt::Array, Opt::Dependency]
        .contains(&spec.name)
}

fn ends_in_count(list: &[u8]) -> bool {
    let last = gres::entries(list).last().and_then(|mut entry| entry.fields.pop());
    last.is_some_and(|field| digits(field.text).is_some()) || digits(list).is_some()
}

fn has_digit(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_digit)
}

/// The digit tells a name such as `a100` from a word of an explanation.
fn is_name_with_digit(word: &[u8]) -> bool {
    is_name(word) && has_digit(word)
}

fn is_name(word: &[u8]) -> bool {
    word.first().is_some_and(u8::is_ascii_alphanumeric)
        && digits(word).is_none()
        && word.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_[]".contains(byte))
}
