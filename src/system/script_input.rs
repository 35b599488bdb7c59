//! Reads sbatch's script so that sbatch can still read it afterwards.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::{files, path};
use crate::failure::{Failure, Status};

const MOST_MEBIBYTES: usize = 64;
/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// The script at `name`, or on stdin. `None` leaves it to sbatch.
pub fn read(name: Option<&[u8]>) -> Result<Option<Vec<u8>>, Failure> {
    let Some(path) = name.map(path) else {
        return read_and_replace(libc::STDIN_FILENO);
    };
    let Ok(kind) = path.metadata().map(|metadata| metadata.file_type()) else {
        return Ok(None);
    };
    if let Some(descriptor) = (!kind.is_file()).then(|| descriptor_behind(path)).flatten() {
        return read_and_replace(descriptor);
    }
    // What we took from a named FIFO or a terminal could not be put back.
    let file = (!kind.is_fifo())
        .then(|| File::open(path).ok())
        .flatten()
        .filter(|file| kind.is_file() || !file.is_terminal());
    file.and_then(|file| read_bounded(&file).ok()).map(within_limit).transpose()
}

fn read_bounded(file: &File) -> io::Result<Vec<u8>> {
    files::head_of(file, (MOST_MEBIBYTES << 20) + 1)
}

fn within_limit(script: Vec<u8>) -> Result<Vec<u8>, Failure> {
    if script.len() > MOST_MEBIBYTES << 20 {
        return Err(Failure::new(
            Status::Rejected,
            format!("the script is larger than the limit of {MOST_MEBIBYTES} MiB"),
        ));
    }
    Ok(script)
}

/// The descriptor that a name such as `/dev/stdin` or `/dev/fd/63` stands for.
fn descriptor_behind(path: &Path) -> Option<RawFd> {
    let ours = fs::canonicalize("/proc/self/fd").ok()?;
    let mut path = std::path::absolute(path).ok()?;
    for _ in 0..MOST_LINKS {
        let folder = fs::canonicalize(path.parent()?).ok()?;
        if folder == ours {
            return path.file_name()?.to_str()?.parse().ok();
        }
        path = folder.join(fs::read_link(&path).ok()?);
    }
    None
}

/// Leaves a rewound copy in memory on the same descriptor, so the arguments and the default job name stay as they were.
fn read_and_replace(descriptor: RawFd) -> Result<Option<Vec<u8>>, Failure> {
    // SAFETY: duplicating touches no memory, and fails cleanly if the descriptor is closed.
    let Ok(source) = owned(unsafe { libc::fcntl(descriptor, libc::F_DUPFD_CLOEXEC, 3) }) else {
        return Ok(None);
    };
    // Part of it may be gone by now, and half a script must never be submitted.
    let failure = |error: io::Error| {
        Failure::new(
            Status::Rejected,
            format!("cannot pass the script on to sbatch: {}", files::reason(&error)),
        )
    };
    let script = within_limit(read_bounded(&source).map_err(failure)?)?;
    replace(descriptor, &script).map_err(failure)?;
    Ok(Some(script))
}

fn replace(descriptor: RawFd, script: &[u8]) -> io::Result<()> {
    // SAFETY: the name ends in NUL.
    let mut copy = owned(unsafe { libc::memfd_create(c"script".as_ptr(), libc::MFD_CLOEXEC) })?;
    copy.write_all(script)?;
    copy.rewind()?;
    // SAFETY: nothing in this process owns `descriptor`: it was inherited.
    match unsafe { libc::dup2(copy.as_raw_fd(), descriptor) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Takes over what a system call returned: a new descriptor, or -1.
fn owned(descriptor: RawFd) -> io::Result<File> {
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so it is open and has no other owner.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}
