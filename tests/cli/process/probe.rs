//! Puts `probe.c` in Slurm's place, and reads its report.

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::LazyLock;

use assert_cmd::Command;

use crate::support::{Sandbox, project_file};

static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (built, probe) = (folder.path().join("probe"), folder.path().with_file_name("probe"));
    let source = project_file("tests/cli/process/probe.c");
    Command::new("cc").arg(source).arg("-o").arg(&built).assert().success();
    // Another test process may be running the old one.
    fs::rename(built, &probe).unwrap();
    probe
});

/// The example site, with the probe as sbatch and srun.
pub struct Probed(Sandbox);

#[derive(Debug, PartialEq, Eq)]
pub struct Report(Vec<(String, String)>);

impl Probed {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        for command in ["/usr/bin/sbatch", "/usr/bin/srun"].map(|name| sandbox.path(name)) {
            fs::remove_file(&command).unwrap();
            symlink(&*PROBE, command).unwrap();
        }
        Self(sandbox)
    }

    /// Runs a line that must succeed and reach the probe.
    #[track_caller]
    pub fn report(&self, line: &str) -> Report {
        self.stdout(line);
        self.take_report()
    }

    #[track_caller]
    pub fn take_report(&self) -> Report {
        let text = self.read("report").replace(self.root(), "");
        fs::remove_file(self.path("report")).unwrap();
        let entries = text.lines().map(|line| line.split_once(' ').unwrap());
        Report(entries.map(|(kind, value)| (kind.into(), value.into())).collect())
    }
}

impl Deref for Probed {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Report {
    /// Bytes outside printable ASCII read as `%FF`.
    pub fn all(&self, kind: &str) -> Vec<&str> {
        self.0.iter().filter(|(own, _)| own == kind).map(|(_, value)| value.as_str()).collect()
    }

    /// Sorted, and without `_`, which a shell sets to the program that it starts.
    pub fn variables(&self) -> Vec<&str> {
        let mut variables = self.all("variable");
        variables.retain(|variable| !variable.starts_with("_="));
        variables.sort_unstable();
        variables
    }
}
