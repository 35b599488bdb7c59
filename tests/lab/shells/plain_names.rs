use super::with_plain_links;
use crate::frontend::both_routes;

#[test]
fn in_a_salloc_shell_they_follow_the_jobs_cluster() {
    let frontend = with_plain_links();
    frontend.write(
        "session",
        "srun printenv SLURM_CLUSTER_NAME
         squeue -h -j $SLURM_JOB_ID -o %j
         sbatch --hold --gres=gpu:v100:1 --wrap=true",
    );
    for site in both_routes() {
        frontend.site(&site);
        for before in ["", "SLURMWRAP_PROFILE=tinyfat"] {
            let printed =
                frontend.stdout(&format!("{before} salloc.tinygpu -J mine sh -e session"));
            let words: Vec<&str> = printed.split_whitespace().collect();
            assert_eq!(words[..2], ["tinygpu", "mine"]);
            assert_eq!(frontend.job("tinygpu", words[5])["Partition"], "v100");
        }
    }
}

#[test]
fn a_cluster_that_the_user_names_brings_its_policy() {
    let mut frontend = with_plain_links();
    frontend.write("named.sh", "#!/bin/sh\n#SBATCH -M tinygpu\ntrue\n");
    frontend.write("silent.sh", "#!/bin/sh\ntrue\n");
    for (site, profile) in both_routes().iter().flat_map(|site| [(site, ""), (site, "tinyfat")]) {
        frontend.site(site);
        frontend.set("SLURMWRAP_PROFILE", profile);
        for line in [
            "sbatch GPU -M tinygpu silent.sh",
            "SBATCH_CLUSTERS=tinygpu sbatch GPU silent.sh",
            "sbatch GPU named.sh",
        ] {
            let id = frontend.submit(&line.replace("GPU", "--hold --gres=gpu:a100:1"));
            assert_eq!(frontend.job("tinygpu", &id)["Partition"], "a100", "{line}");
            assert!(
                frontend.run(&line.replace("GPU", "")).stderr.contains("error[gpu-required]"),
                "{line}"
            );
        }
    }
}

#[test]
fn the_job_gets_the_profile_that_it_was_submitted_under() {
    let frontend = with_plain_links();
    for (sbatch, cluster, profile) in [
        ("sbatch.tinygpu --gres=gpu:1", "tinygpu", "tinygpu"),
        ("sbatch -M tinygpu --gres=gpu:1", "tinygpu", "tinygpu"),
        ("sbatch -M cudahw2 -p research", "cudahw2", "none"),
        ("sbatch", "tinyfat", "tinyfat"),
    ] {
        let id = frontend.submit(&format!(
            "SLURMWRAP_PROFILE=tinyfat {sbatch} --wrap='echo $SLURMWRAP_PROFILE'"
        ));
        assert_eq!(frontend.output(cluster, &id), profile, "{sbatch}");
    }
}

#[test]
fn none_turns_the_policy_off() {
    let frontend = with_plain_links();
    let id = frontend.submit("SLURMWRAP_PROFILE=none sbatch -M tinygpu --wrap='echo no GPU'");
    assert_eq!(frontend.output("tinygpu", &id), "no GPU");
}
