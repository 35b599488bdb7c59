//! A sandbox on the lab's frontend, and ways to ask the controllers what they have.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use crate::support::{EXAMPLE_SITE, Sandbox};

pub const CLUSTERS: [&str; 3] = ["tinyfat", "tinygpu", "cudahw2"];

static LAB: RwLock<()> = RwLock::new(());

pub struct Frontend {
    sandbox: Sandbox,
    _turn: Box<dyn Turn>,
}

trait Turn {}
impl<T> Turn for T {}

pub fn lab_dir() -> String {
    std::env::var("LAB_DIR").expect("these tests run only inside the lab: use scripts/test")
}

/// The installed Slurm's release, such as `22.05`. Releases compare rightly as text.
pub fn release() -> &'static str {
    static RELEASE: LazyLock<String> = LazyLock::new(|| {
        let mut sbatch = Command::new("/usr/bin/sbatch");
        let printed = sbatch.arg("--version").env("SLURM_CONF", slurm_conf("tinyfat")).output();
        let printed = String::from_utf8(printed.unwrap().stdout).unwrap();
        printed.split_whitespace().last().unwrap().chars().take(5).collect()
    });
    &RELEASE
}

pub fn slurm_conf(cluster: &str) -> String {
    format!("{}/{cluster}/slurm.conf", lab_dir())
}

/// The example site, with tinygpu reached by `--clusters` and then by SLURM_CONF.
pub fn both_routes() -> [String; 2] {
    let by_conf = format!("\ncluster = \"tinygpu\"\nslurm-conf = \"{}\"\n", slurm_conf("tinygpu"));
    [EXAMPLE_SITE.into(), EXAMPLE_SITE.replace("\ncluster = \"tinygpu\"\n", &by_conf)]
}

impl Frontend {
    /// Beside other tests. The local cluster is tinyfat.
    pub fn new() -> Self {
        Self::during(Box::new(LAB.read().unwrap_or_else(PoisonError::into_inner)))
    }

    /// For a test that counts on job ids, or changes a controller.
    pub fn alone() -> Self {
        Self::during(Box::new(LAB.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn during(turn: Box<dyn Turn>) -> Self {
        let mut sandbox = Sandbox::with_real_slurm();
        sandbox.set("SLURM_CONF", &slurm_conf("tinyfat"));
        Self { sandbox, _turn: turn }
    }

    /// Makes another cluster the local one.
    pub fn of_cluster(mut self, cluster: &str) -> Self {
        self.set("SLURM_CONF", &slurm_conf(cluster));
        self
    }

    /// Slurm's own command on that cluster, bypassing the wrapper.
    #[track_caller]
    pub fn slurm(&self, cluster: &str, line: &str) -> String {
        self.stdout(&format!(
            "unset SLURM_CLUSTERS; SLURM_CONF={} /usr/bin/{line}",
            slurm_conf(cluster)
        ))
    }

    /// Runs a line that submits one batch job, and returns the job's id.
    #[track_caller]
    pub fn submit(&self, line: &str) -> String {
        let printed = self.stdout(line);
        printed
            .split_whitespace()
            .nth(3)
            .unwrap_or_else(|| panic!("`{line}` printed {printed:?}"))
            .into()
    }

    /// The fields of `scontrol show job`, as far as their values have no spaces.
    #[track_caller]
    pub fn job(&self, cluster: &str, id: &str) -> BTreeMap<String, String> {
        let record = self.slurm(cluster, &format!("scontrol show job {id}"));
        record
            .split_whitespace()
            .filter_map(|field| field.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }

    /// Waits for the job to succeed, and returns what it printed.
    #[track_caller]
    pub fn output(&self, cluster: &str, id: &str) -> String {
        let state = || self.job(cluster, id).remove("JobState").unwrap();
        wait_until(&format!("job {id} ends"), || {
            !["PENDING", "CONFIGURING", "RUNNING", "COMPLETING"].contains(&state().as_str())
        });
        let printed = self.read(&self.job(cluster, id)["StdOut"]);
        assert_eq!(state(), "COMPLETED", "{printed}");
        printed.trim_end().into()
    }

    /// The ids of the jobs submitted from this sandbox. `states` is as for `squeue --states`.
    pub fn own_jobs(&self, cluster: &str, states: &str) -> Vec<String> {
        let all =
            self.slurm(cluster, &format!("squeue --noheader --states={states} --format='%i %Z'"));
        // The sandbox's root has been cut from the output, but no other's has.
        all.lines()
            .filter_map(|line| line.split_once(" /home/user"))
            .map(|(id, _)| id.into())
            .collect()
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl Drop for Frontend {
    fn drop(&mut self) {
        for conf in CLUSTERS.map(slurm_conf) {
            self.run(&format!("unset SLURM_CLUSTERS; export SLURM_CONF={conf}; /usr/bin/squeue -h -o '%A %Z' | grep -F \"$ROOT\" | cut -d' ' -f1 | xargs -r /usr/bin/scancel"));
        }
    }
}

impl Deref for Frontend {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Frontend {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}
