use std::time::{SystemTime, UNIX_EPOCH};

use super::site;
use crate::frontend::{Frontend, wait_until};

/// The clusters in a report on the jobs so far.
fn reported(frontend: &Frontend, sreport: &str) -> String {
    // Older releases stop at the last full hour, so this is a time zone in which one has just ended.
    let past = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() % 3600;
    let zone = format!("LAB0:{}:{}", past / 60, past % 60);
    let report = "-nP job sizesbyaccount printjobcount start=now-3hours end=now";
    let rows = frontend.stdout(&format!("TZ={zone} {sreport} {report}"));
    let mut clusters: Vec<_> = rows.lines().filter_map(|row| row.split('|').next()).collect();
    clusters.dedup();
    clusters.join(" ")
}

#[test]
fn sreport_reports_the_profiles_cluster_whatever_asks_for_the_local_one() {
    let frontend = Frontend::new();
    frontend.site(&site());
    for cluster in ["tinyfat", "tinygpu"] {
        frontend.slurm(cluster, "srun sleep 2");
        wait_until(&format!("{cluster} has a job to report"), || {
            reported(&frontend, &format!("/usr/bin/sreport -M {cluster}")) == cluster
        });
    }
    for profile in ["flag", "conf", "both"] {
        for (before, after) in [
            ("", "--local"),
            ("SREPORT_LOCAL=1", ""),
            ("SREPORT_CLUSTER=tinyfat", ""),
            ("SREPORT_CLUSTER=tinyfat SREPORT_LOCAL=1", "--federation --local"),
        ] {
            let sreport = format!("{before} sreport.{profile} {after}");
            assert_eq!(reported(&frontend, &sreport), "tinygpu", "{sreport}");
        }
    }
}
