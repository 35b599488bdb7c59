//! Symbolic links to this binary. Hard links would go stale on an upgrade.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use bstr::BString;

use super::paths::{bytes, path};
use super::real_command;

pub struct LinkFolder {
    folder: PathBuf,
    binary: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linked {
    Made,
    Kept,
    /// The name is taken by something that is not ours.
    Blocked,
}

impl LinkFolder {
    pub fn create(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        Ok(Self { folder: folder.into(), binary: std::env::current_exe()? })
    }

    /// The user's own folder for this binary, under `parent`.
    ///
    /// Machines that share a home folder may have slurmwrap in different places. With one folder for
    /// all, each would take the links away from the tools running on the other.
    pub fn create_private(parent: &Path) -> io::Result<Self> {
        let binary = std::env::current_exe()?;
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&binary);
        let folder = parent.join(format!("bin-{hash:016x}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(Self { folder, binary })
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Safe while others do the same, and while the link is in use.
    pub fn link(&self, name: &str) -> io::Result<Linked> {
        let link = self.folder.join(name);
        match symlink(&self.binary, &link) {
            Ok(()) => Ok(Linked::Made),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            Err(_)
                if fs::canonicalize(&link).is_ok_and(|target| target == self.binary)
                    && link.is_symlink() =>
            {
                Ok(Linked::Kept)
            }
            Err(_) if is_ours(&link) => {
                // A process id would not do: login nodes and containers share folders.
                let random = RandomState::new().hash_one(name);
                let fresh = self.folder.join(format!(".slurmwrap-{random:016x}"));
                symlink(&self.binary, &fresh)?;
                fs::rename(fresh, link).map(|()| Linked::Made)
            }
            Err(_) => Ok(Linked::Blocked),
        }
    }

    /// The names of the links that are ours, sorted.
    pub fn own_links(&self) -> io::Result<Vec<BString>> {
        let entries = fs::read_dir(&self.folder)?.collect::<io::Result<Vec<_>>>()?;
        let mut names: Vec<BString> = entries
            .iter()
            .filter(|entry| is_ours(&entry.path()))
            .map(|entry| bytes(entry.file_name().into()))
            .collect();
        names.sort();
        Ok(names)
    }

    /// Returns whether it was still there, as another process may be removing it too.
    pub fn remove(&self, name: &[u8]) -> io::Result<bool> {
        match fs::remove_file(self.folder.join(path(name))) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }
}

/// A link to any slurmwrap, or to where one was before it moved.
fn is_ours(link: &Path) -> bool {
    let named_like_us = |target: PathBuf| {
        target.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"slurmwrap"))
    };
    fs::read_link(link).is_ok_and(|target| {
        if link.exists() { real_command::is_slurmwrap(link) } else { named_like_us(target) }
    })
}
