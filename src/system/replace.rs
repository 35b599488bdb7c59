//! Replaces a file so that a reader gets the whole old text or the whole new one.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A symbolic link stays, and the file that it names is replaced. That file keeps its mode, and a new
/// one can be read by all, whatever the umask.
pub fn file(path: &Path, text: &str) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Ok(old) if old.is_file() => Some(old),
        // A rename would put a file in the place of a device such as /dev/null.
        Ok(_) => return Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let target = behind_links(std::path::absolute(path)?);
    let folder = target.parent().unwrap_or(&target);

    // Past `ulimit -f` the write must fail and not kill us, or the new file would be left behind.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let mut new = tempfile::Builder::new()
        .prefix(".slurmwrap")
        .make_in(folder, |name| fs::File::create_new(name))?;
    if let Some(old) = &old {
        // Only root can give a file away, but any member can keep its group.
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new.as_file(), None, Some(old.gid())))
            .ok();
    }
    let mode = old.map_or(Permissions::from_mode(0o644), |old| old.permissions());
    new.as_file().set_permissions(mode)?;
    new.as_file_mut().write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&target).map(drop).map_err(|failure| failure.error)
}

/// Unlike `canonicalize`, this also follows a link to a file that is not there yet.
fn behind_links(mut path: PathBuf) -> PathBuf {
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}
