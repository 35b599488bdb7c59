//! An option that another overrides must not decide the route.

use super::site;
use crate::frontend::Frontend;

#[test]
fn a_call_that_asks_for_help_and_takes_it_back_runs_on_the_profiles_cluster_or_nowhere() {
    let frontend = Frontend::new();
    frontend.site(&site());
    let job = "printenv SLURM_CLUSTER_NAME";
    assert_eq!(frontend.stdout(&format!("srun.flag --mpi=list --mpi=none {job}")), "tinygpu");

    // Whether Slurm prints or runs these depends on the release.
    let mut calls =
        vec![format!("sbatch.flag -W -o out --hint=help --threads-per-core=1 --wrap='{job}'")];
    for options in [
        "--hint=help --threads-per-core=1",
        "--hint=help --hint=nomultithread",
        "--cpu-bind=help --cpu-bind=none",
        "--mem-bind=help --mem-bind=none",
        "--gres=help --gres=none",
        "--mpi=LIST",
    ] {
        calls.push(format!("srun.flag {options} {job}"));
    }
    for call in calls {
        let run = |call: &str| {
            let printed = frontend.run(&format!("rm -f out; {call}; cat out")).stdout;
            printed.lines().find(|line| line.starts_with("tiny")).map(String::from)
        };
        let (command, rest) = call.split_once(".flag").unwrap();
        assert_eq!(run(&call), run(&format!("/usr/bin/{command} -M tinygpu{rest}")), "{call}");
    }
}

#[test]
fn under_slurm_conf_the_option_is_added_only_if_the_script_names_another_cluster() {
    let frontend = Frontend::new();
    frontend.site(&site());
    let body = "srun printenv SLURM_CLUSTER_NAME";
    frontend.write("silent.sh", format!("#!/bin/sh\n{body}\n"));
    frontend.write("other.sh", format!("#!/bin/sh\n#SBATCH -M tinyfat\n{body}\n"));
    for (line, has_option) in [
        ("SLURM_CLUSTERS=tinyfat sbatch.conf --parsable silent.sh", false),
        ("cat silent.sh | SLURM_CLUSTERS=tinyfat sbatch.conf --parsable", false),
        ("SLURM_CLUSTERS=tinyfat sbatch.conf --parsable other.sh", true),
        ("cat other.sh | SBATCH_CLUSTERS=tinygpu sbatch.conf --parsable", true),
    ] {
        let printed = frontend.stdout(line);
        let id = printed.trim_end_matches(";tinygpu");
        assert_eq!(id != printed, has_option, "{line}");
        assert_eq!(frontend.output("tinygpu", id), "tinygpu", "{line}");
    }
}
