use crate::frontend::{Frontend, both_routes};

#[test]
fn every_way_of_reading_a_job_id_works_on_a_script_that_draws_a_warning() {
    let frontend = Frontend::new();
    frontend.write("job.sh", "#!/bin/sh\n#SBATCH --hold --gres=gpu:1 -c 17\n");
    assert_eq!(frontend.findings("sbatch.tinygpu job.sh"), "cpu-share");
    let ways = [
        ("fourth-word", "job.sh 2>&1 | awk '{print $4}'"),
        ("first-digits", "job.sh 2>&1 | grep -oE '[0-9]+' | head -1"),
        ("parsable", "--parsable job.sh 2>&1 | cut -d';' -f1"),
    ];
    for site in both_routes() {
        frontend.site(&site);
        for sbatch in ["sbatch.tinygpu", "slurmwrap with tinygpu -- sbatch"] {
            for (name, rest) in ways {
                let id = frontend.stdout(&format!("{sbatch} -J {name} {rest}"));
                assert_eq!(
                    frontend.job("tinygpu", &id.parse::<u32>().unwrap().to_string())["JobName"],
                    name
                );
            }
        }
    }
}

#[test]
fn on_the_local_cluster_a_plain_name_gives_a_plain_id() {
    for cluster in ["tinyfat", "tinygpu"] {
        let frontend = Frontend::new().of_cluster(cluster);
        let gpu = if cluster == "tinygpu" { "--gres=gpu:a100:1" } else { "" };
        let sbatch =
            format!("slurmwrap with {cluster} -- sbatch --parsable --hold {gpu} --wrap=true");
        let first = frontend.stdout(&sbatch);
        let second = frontend.stdout(&format!("{sbatch} --dependency=afterok:{first}"));
        assert!(
            frontend.job(cluster, &second)["Dependency"].starts_with(&format!("afterok:{first}("))
        );
    }
}
