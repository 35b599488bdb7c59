//! The real sbatch is a script that hands on its arguments and no variables, as one that calls ssh does.

use super::site;
use crate::frontend::{Frontend, slurm_conf};

#[test]
fn only_a_route_with_the_option_gets_through() {
    let frontend = Frontend::new();
    let far_end = format!("SLURM_CONF={} /usr/bin/sbatch", slurm_conf("tinyfat"));
    frontend.write("bin/sbatch", format!("#!/bin/sh\nexec env -i {far_end} \"$@\"\n"));
    frontend.stdout("chmod +x bin/sbatch");
    frontend.site(&format!("slurm.bin-dir = '{}'\n{}", frontend.path("bin").display(), site()));
    frontend.link_plain_names();
    for (sbatch, cluster) in [
        ("sbatch.both", "tinygpu"),
        ("SLURM_CLUSTERS=tinygpu SLURMWRAP_PROFILE=both sbatch", "tinygpu"),
        ("sbatch.conf", "tinyfat"),
    ] {
        let id = frontend.submit(&format!("{sbatch} --wrap='echo $SLURM_CLUSTER_NAME'"));
        assert_eq!(frontend.output(cluster, &id), cluster, "{sbatch}");
    }
}
