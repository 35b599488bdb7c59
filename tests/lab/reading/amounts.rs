//! The `job.*` amounts are what the controller grants.

use crate::frontend::{Frontend, wait_until};
use crate::support::sandbox::SITE_FILE;

/// Alone, since a busy node would have the job spread.
#[track_caller]
fn cpus_and_nodes_are_as_granted(requests: &[&str]) {
    let frontend = Frontend::alone().of_cluster("tinygpu");
    for request in requests {
        let id = frontend.submit(&format!("/usr/bin/sbatch -p a100 {request} --wrap='sleep 300'"));
        wait_until("the job runs", || frontend.job("tinygpu", &id)["JobState"] == "RUNNING");
        let job = frontend.job("tinygpu", &id);
        frontend.slurm("tinygpu", &format!("scancel {id}"));

        let rules = [("cpus", "NumCPUs"), ("nodes", "NumNodes")].map(|(fact, field)| {
            let rule = |id, max| {
                format!(
                    "[[profiles.p.rules]]\nid = '{id}-{fact}'\nmax = {{ job.{fact} = {max} }}\n"
                )
            };
            let granted: u64 = job[field].parse().unwrap();
            rule("above", granted) + &rule("all", granted - 1)
        });
        frontend.write(SITE_FILE, format!("version = 1\n[profiles.p]\n{}", rules.concat()));
        let findings = frontend.findings(&format!("slurmwrap sbatch.p {request} --wrap=true"));
        assert_eq!(findings, "all-cpus all-nodes", "{request}: {job:?}");
    }
}

#[test]
fn tasks_and_gpus_bring_their_cpus() {
    cpus_and_nodes_are_as_granted(&[
        "-N2 -n4 -c8",
        "-n4 --ntasks-per-node=2",
        "--gres=gpu:2 --cpus-per-gpu=6",
    ]);
}

#[test]
fn mincpus_is_a_floor_on_every_node() {
    cpus_and_nodes_are_as_granted(&["--mincpus=16 -N2", "--mincpus=8 -G2 --cpus-per-gpu=2"]);
}

#[test]
fn overcommitted_tasks_share_the_cpus_of_one() {
    cpus_and_nodes_are_as_granted(&["-O -n8", "-O -n8 -N2 -c4"]);
}

#[test]
fn a_host_named_twice_is_one_node() {
    cpus_and_nodes_are_as_granted(&["-w tg090,tg[090-091]"]);
}
