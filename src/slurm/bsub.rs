//! What sbatch makes of each `#BSUB` option.

use bstr::ByteSlice;

use super::option_name::Opt;
use super::translation::Foreign;
use super::words::{Place, Word};

/// sbatch looks for `-cwd` only in every other word. Elsewhere it reads as `-c wd`.
pub fn respell(words: &mut [Word]) {
    for word in words.iter_mut().step_by(2).filter(|word| word.text == "-cwd") {
        word.text = "-c".into();
    }
}

pub fn translate(letter: Option<u8>, value: &[u8], place: &Place, out: &mut Foreign) {
    match letter {
        Some(b'c') => out.set(Opt::Chdir, value, place),
        Some(b'e') => out.set(Opt::Error, value, place),
        Some(b'J') => out.set(Opt::JobName, value, place),
        Some(b'm') => out.set(Opt::Nodelist, value.replace(" ", ","), place),
        Some(b'M') if value.last().is_some_and(u8::is_ascii_digit) => {
            out.set(Opt::MemPerCpu, [value, b"K"].concat(), place);
        }
        Some(b'M') => out.set(Opt::MemPerCpu, value, place),
        Some(b'n') => {
            out.set(Opt::Ntasks, value.split_once_str(",").map_or(value, |(_, most)| most), place)
        }
        Some(b'o') => out.set(Opt::Output, value, place),
        Some(b'q') => out.set(Opt::Partition, value, place),
        Some(b'W') => out.set(Opt::Time, value, place),
        Some(b'x') => out.set_flag(Opt::Exclusive, place),
        _ => {}
    }
}
