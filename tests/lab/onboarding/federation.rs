use crate::frontend::{Frontend, slurm_conf, wait_until};

/// Joins tinygpu and cudahw2 until it is dropped.
struct Federation<'f>(&'f Frontend);

impl<'f> Federation<'f> {
    fn new(frontend: &'f Frontend) -> Self {
        let federation = Self(frontend);
        frontend.slurm("tinygpu", "sacctmgr -i add federation pair clusters=tinygpu,cudahw2");
        federation.wait_until_joined(true);
        federation
    }

    fn wait_until_joined(&self, is_wanted: bool) {
        for cluster in ["tinygpu", "cudahw2"] {
            wait_until("the controller hears of the federation", || {
                self.0.slurm(cluster, "scontrol show federation").contains("pair") == is_wanted
            });
        }
    }
}

impl Drop for Federation<'_> {
    fn drop(&mut self) {
        self.0.slurm("tinygpu", "sacctmgr -i delete federation pair");
        self.wait_until_joined(false);
    }
}

#[test]
fn a_member_of_a_federation_is_routed_both_ways() {
    let frontend = Frontend::alone().of_cluster("tinygpu");
    let _joined = Federation::new(&frontend);
    let file = frontend.stdout("slurmwrap init --clusters=tinygpu,cudahw2,tinyfat");
    let site: toml::Table = file.parse().unwrap();
    let key = |profile: &str, key| site["profiles"][profile].get(key).and_then(toml::Value::as_str);
    assert_eq!(key("tinygpu", "route"), Some("both"));
    assert_eq!(key("tinygpu", "slurm-conf"), Some(slurm_conf("tinygpu").as_str()));
    assert_eq!(key("cudahw2", "slurm-conf"), None);
    assert_eq!(key("cudahw2", "route"), Some("both"));
    assert_eq!(key("tinyfat", "route"), None);
    frontend.site(&file);
    assert!(frontend.stdout("slurmwrap check --live").ends_with(": 0 differences"));

    frontend.site(&file.replace("route = \"both\"\n", "\n"));
    let outcome = frontend.run("slurmwrap check --live");
    let message = "slurmwrap: error: profile tinygpu: tinygpu is in the federation pair, \
                   so its jobs may run on another cluster\n  = help: add route = \"both\"\n";
    assert_eq!((outcome.status, outcome.stderr.as_str()), (1, message));
}
