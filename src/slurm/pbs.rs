//! What sbatch makes of each `#PBS` option.

use bstr::ByteSlice;

use super::option_name::Opt;
use super::pbs_resources::{self, NodePart, Part};
use super::release::Release;
use super::translation::{Foreign, Merge};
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
            if let Some(dependency) = strip_prefix_in_any_case(value, "depend=") {
                out.set(Opt::Dependency, dependency, place);
            }
        }
        _ => {}
    }
}

/// In releases where mail types accumulate, they add to those of earlier lines, and `n` silences only
/// its own line.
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

fn strip_prefix_in_any_case<'v>(text: &'v [u8], prefix: &str) -> Option<&'v [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

fn resources(list: &[u8], place: &Place, out: &mut Foreign) {
    let (mut gpus, mut selects, mut ncpus, mut mpiprocs) = (0, false, 0, 0);
    for (name, part) in pbs_resources::as_kept(Part { text: list, start: 0 }) {
        let value = part.text;
        let number = leading_number(value).map_or(0, |(number, _)| number);
        match name {
            "walltime" | "cput" | "pcput" => out.set(Opt::Time, value, place),
            "mem" => out.set(Opt::Mem, without_bytes_suffix(value), place),
            "file" => out.set(Opt::Tmp, without_bytes_suffix(value), place),
            "nodes" => nodes(part, place, out),
            "nice" => out.set(Opt::Nice, value, place),
            "naccelerators" => gpus = number,
            "accelerator" if strip_prefix_in_any_case(value, "true").is_some() => {
                gpus = gpus.max(1)
            }
            "select" => {
                selects = true;
                out.set(Opt::Nodes, value, place);
            }
            "ncpus" => {
                ncpus = number;
                out.set(Opt::Mincpus, value, place);
            }
            "mpiprocs" => {
                mpiprocs = number;
                out.set(Opt::NtasksPerNode, value, place);
            }
            "proc" => out.merge(Opt::Constraint, value, Merge::Prepend, place),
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

fn nodes(value: Part<'_>, place: &Place, out: &mut Foreign) {
    let (mut nodes, mut per_node) = (0_u64, 0_u64);
    let mut hosts = Vec::new();
    let number = |text| leading_number(text).map_or(0, |(number, _)| number);
    for part in pbs_resources::node_parts(value) {
        match part {
            NodePart::Count(count) => nodes = nodes.saturating_add(number(count)),
            NodePart::ProcessorsPerNode(count) => per_node = per_node.saturating_add(number(count)),
            NodePart::Gpus(count) => out.set(Opt::GpusPerNode, count, place),
            // sbatch takes even a property such as `v100` for the name of a host.
            NodePart::Host(name) | NodePart::Property(name) => hosts.push(name.text),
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
