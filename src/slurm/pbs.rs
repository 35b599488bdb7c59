//! What sbatch makes of each `#PBS` option.

use bstr::ByteSlice;

use super::foreign::{Foreign, Merge};
use super::option_name::Opt;
use super::release::Release;
use super::values::{keywords, leading_number};
use super::words::Place;

pub fn translate(
    letter: Option<u8>,
    value: &[u8],
    place: &Place,
    release: Release,
    out: &mut Foreign,
) {
    match letter {
        Some(b'a') => out.set(Opt::Begin, value, place),
        Some(b'A') => out.set(Opt::Account, value, place),
        Some(b'd' | b'w') => out.set(Opt::Chdir, value, place),
        Some(b'e') => out.set(Opt::Error, value, place),
        Some(b'h') => out.set_flag(Opt::Hold, place),
        Some(b'J' | b't') => out.set(Opt::Array, value, place),
        Some(b'l') => resources(value, place, out),
        Some(b'm') => out.set(Opt::MailType, mail_types(value, out, release), place),
        Some(b'M') => out.set(Opt::MailUser, value, place),
        Some(b'N') => out.set(Opt::JobName, value, place),
        Some(b'o') => out.set(Opt::Output, value, place),
        Some(b'p') => out.set(Opt::Nice, value, place),
        Some(b'q') => out.set(Opt::Partition, value, place),
        Some(b'v') => out.merge(Opt::Export, value, Merge::Append, place),
        Some(b'V') => out.exports_all = true,
        Some(b'W') => {
            if let Some(dependency) = strip_key(value, "depend=", true) {
                out.set(Opt::Dependency, dependency, place);
            }
        }
        _ => {}
    }
}

/// Where types accumulate, they add to those of earlier lines, and `n` silences only its own line.
fn mail_types(letters: &[u8], so_far: &Foreign, release: Release) -> String {
    let earlier = so_far.options.get(&Opt::MailType).and_then(|mail| mail.directive.value.as_ref());
    let earlier = earlier.filter(|_| keywords::mail_types_accumulate(release));
    let silenced = letters.contains(&b'n');
    let asked: Vec<_> = [(b'b', "BEGIN"), (b'e', "END"), (b'a', "FAIL")]
        .into_iter()
        .filter(|(letter, name)| {
            letters.contains(letter) && !silenced
                || earlier.is_some_and(|list| list.contains_str(name))
        })
        .map(|(_, name)| name)
        .collect();
    if asked.is_empty() && silenced { "NONE".into() } else { asked.join(",") }
}

/// Each key that sbatch knows in `-l`, whether it matches in any case, and the byte that ends its value.
const KEYS: [(&str, bool, u8); 21] = [
    ("accelerator=", true, b','),
    ("arch=", false, b','),
    ("cput=", false, b','),
    ("file=", false, b','),
    ("host=", false, b','),
    ("mem=", false, b','),
    ("mpiprocs=", true, b':'),
    ("naccelerators=", true, b','),
    ("ncpus=", true, b':'),
    ("nice=", false, b','),
    ("nodes=", false, b','),
    ("opsys=", false, b','),
    ("other=", false, b','),
    ("pcput=", false, b','),
    ("pmem=", false, b','),
    ("proc=", false, b','),
    ("pvmem=", false, b','),
    ("select=", true, b':'),
    ("software=", false, b','),
    ("vmem=", false, b','),
    ("walltime=", false, b','),
];

fn strip_key<'v>(text: &'v [u8], key: &str, any_case: bool) -> Option<&'v [u8]> {
    let (head, rest) = text.split_at_checked(key.len())?;
    (head == key.as_bytes() || any_case && head.eq_ignore_ascii_case(key.as_bytes()))
        .then_some(rest)
}

fn field(text: &[u8], end: u8) -> (&[u8], &[u8]) {
    text.split_once_str(&[end]).unwrap_or((text, &[]))
}

/// The list is not split into fields: keys are sought at every byte, so one can match the tail of a longer name.
fn resources(list: &[u8], place: &Place, out: &mut Foreign) {
    let (mut gpus, mut selects, mut ncpus, mut mpiprocs) = (0, false, 0, 0);
    let mut rest = list;
    while let [_, after_byte @ ..] = rest {
        let known = KEYS.iter().find_map(|&(key, any_case, end)| {
            Some((key, field(strip_key(rest, key, any_case)?, end)))
        });
        let Some((key, (value, after))) = known else {
            rest = after_byte;
            continue;
        };
        rest = after;
        let number = leading_number(value).map_or(0, |(number, _)| number);
        match key {
            "walltime=" | "cput=" | "pcput=" => out.set(Opt::Time, value, place),
            "mem=" => out.set(Opt::Mem, without_bytes_suffix(value), place),
            "file=" => out.set(Opt::Tmp, without_bytes_suffix(value), place),
            "nodes=" => nodes(value, place, out),
            "nice=" => out.set(Opt::Nice, value, place),
            "naccelerators=" => gpus = number,
            "accelerator=" if strip_key(value, "true", true).is_some() => gpus = gpus.max(1),
            "select=" => {
                selects = true;
                out.set(Opt::Nodes, value, place);
            }
            "ncpus=" => {
                ncpus = number;
                out.set(Opt::Mincpus, value, place);
            }
            "mpiprocs=" => {
                mpiprocs = number;
                out.set(Opt::NtasksPerNode, value, place);
            }
            "proc=" => {
                out.merge(Opt::Constraint, value, Merge::Prepend, place);
                // sbatch steps over one field too many here.
                rest = field(rest, b',').1;
            }
            _ => {}
        }
    }
    if selects && mpiprocs > 0 && ncpus > mpiprocs {
        out.set(Opt::CpusPerTask, (ncpus / mpiprocs).to_string(), place);
    }
    if gpus > 0 {
        out.merge(Opt::Gres, format!("gpu:{gpus}").as_bytes(), Merge::Append, place);
    }
}

fn without_bytes_suffix(size: &[u8]) -> &[u8] {
    match size {
        [number @ .., b'b' | b'B'] => number,
        _ => size,
    }
}

fn nodes(value: &[u8], place: &Place, out: &mut Foreign) {
    let (mut nodes, mut per_node) = (0_u64, 0_u64);
    let mut hosts = Vec::new();
    let number = |text| leading_number(text).map_or(0, |(number, _)| number);
    for part in value.split(|byte| b":+".contains(byte)) {
        if let Some(count) = part.strip_prefix(b"ppn=") {
            per_node = per_node.saturating_add(number(count));
        } else if let Some(gpus) = part.strip_prefix(b"gpus=") {
            out.set(Opt::GpusPerNode, gpus, place);
        } else if part.first().is_some_and(u8::is_ascii_alphabetic) {
            // Even a TORQUE property such as `v100` is taken for a host name.
            hosts.push(part);
        } else {
            nodes = nodes.saturating_add(number(part));
        }
    }
    if nodes > 0 {
        out.set(Opt::Nodes, nodes.to_string(), place);
    }
    if per_node > 0 {
        out.set(Opt::Ntasks, per_node.saturating_mul(nodes.max(1)).to_string(), place);
    }
    if !hosts.is_empty() {
        out.set(Opt::Nodelist, hosts.join(&b","[..]), place);
    }
}
