use super::with_plain_links;
use crate::frontend::{Frontend, both_routes};

/// Under `--export=NONE` a job has only what the node's start-up files give it.
fn start_up(frontend: &Frontend) -> String {
    format!(". {}", frontend.path("lines").display())
}

fn frontend() -> Frontend {
    let frontend = with_plain_links();
    frontend.stdout("slurmwrap shell-init bash --dir $ROOT/opt/slurmwrap/bin >lines");
    frontend
}

/// The id in the last line of a job's output.
fn submitted(output: &str) -> &str {
    let id = output.lines().last().and_then(|line| line.split(' ').nth(3));
    id.unwrap_or_else(|| panic!("no job was submitted: {output:?}"))
}

#[test]
fn a_job_with_a_gpu_type_and_no_partition_resubmits_itself_by_either_name() {
    let frontend = frontend();
    frontend.write(
        "chain.sh",
        format!(
            "#!/bin/sh -e\n#SBATCH --gres=gpu:a100:1\n{}
             srun printenv SLURM_CLUSTER_NAME SLURM_JOB_PARTITION
             if [ $# -gt 0 ]; then next=$1; shift; $next chain.sh \"$@\"; fi\n",
            start_up(&frontend)
        ),
    );
    for site in both_routes() {
        frontend.site(&site);
        let first = frontend
            .output("tinygpu", &frontend.submit("sbatch.tinygpu chain.sh sbatch sbatch.tinygpu"));
        assert_eq!(first, format!("tinygpu\na100\nSubmitted batch job {}", submitted(&first)));
        let second = frontend.output("tinygpu", submitted(&first));
        assert!(second.starts_with("tinygpu\na100\nSubmitted batch job"), "{second}");
        assert_eq!(frontend.output("tinygpu", submitted(&second)), "tinygpu\na100");
    }
}

#[test]
fn a_job_of_another_size_runs_its_srun_on_this_cluster_or_another() {
    let frontend = frontend();
    frontend.write(
        "inner.sh",
        format!(
            "#!/bin/sh -e\n#SBATCH --mem=2G\n{}\nsrun printenv SLURM_CLUSTER_NAME SLURM_MEM_PER_NODE\n",
            start_up(&frontend)
        ),
    );
    for site in both_routes() {
        frontend.site(&site);
        let cases = [
            ("sbatch.tinygpu --gres=gpu:1", "tinygpu"),
            ("sbatch -M tinygpu --gres=gpu:1 -n 1", "tinygpu"),
            ("sbatch", "tinyfat"),
        ];
        // Each cluster counts its own job ids, so two of these jobs could share a slurm-ID.out.
        let outer = cases.map(|(sbatch, _)| {
            frontend.submit(&format!(
                "sbatch.tinyfat --mem-per-cpu=500M -n 4 --wrap='{sbatch} -o from-$SLURM_JOB_ID.out inner.sh'"
            ))
        });
        for ((sbatch, cluster), id) in cases.into_iter().zip(outer) {
            let printed = frontend.output(cluster, submitted(&frontend.output("tinyfat", &id)));
            assert_eq!(printed, format!("{cluster}\n2048"), "{sbatch}");
        }
    }
}
