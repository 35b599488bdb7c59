//! `~/.slurm/defaults` and the `Include` lines of slurm.conf, which the clients read for themselves.

use crate::frontend::{Frontend, slurm_conf};

/// Runs the rest of a line where the password database has the sandbox's home for root.
const AT_HOME: &str = r#"sed "s|:/root:|:$PWD:|" /etc/passwd >passwd
    HOME=/nowhere unshare --mount sh -c 'mount --bind passwd /etc/passwd && exec "$@"' -"#;

/// Profile `p` reaches tinygpu by a slurm.conf that has `plugins`.
fn frontend_with(plugins: &str, user_defaults: &str) -> Frontend {
    let frontend = Frontend::new();
    let conf = format!("Include {}\n{plugins}\n", slurm_conf("tinygpu"));
    frontend.site(&format!(
        "[profiles.p]\ncluster = 'tinygpu'\nslurm-conf = '{}'\nrequire-gpu = true\n\
         defaults = {{ mem-per-cpu = '100M', comment = 'site' }}\n",
        frontend.write("slurm.conf", conf).display()
    ));
    frontend.write(".slurm/defaults", user_defaults);
    frontend
}

const PLUGIN: &str = "CliFilterPlugins=user_defaults";

#[test]
fn the_users_defaults_satisfy_the_policy_silence_the_sites_and_lose_to_the_suffix() {
    let frontend = frontend_with(PLUGIN, "clusters=tinyfat\n gres = gpu:1\nmem=4G\nhold=no\n");
    let id = frontend.submit(&format!("{AT_HOME} sbatch.p --wrap=true"));
    let job = frontend.job("tinygpu", &id);
    assert_eq!([&job["MinMemoryNode"], &job["Comment"], &job["Priority"]], ["4G", "site", "0"]);
    assert!(job["TresPerNode"].ends_with("gpu:1"), "{job:?}");
    assert_eq!(frontend.own_jobs("tinyfat", "all"), [""; 0]);
}

#[test]
fn we_take_from_the_file_what_slurm_takes() {
    let text = "gres=gpu:1\nhold=\njob-name=any\n*:job-name=star\ntinyfat:time=9\ntinygpu:time=8\n\
        srun:*:time=7\nSBATCH:tinygpu:comment=a=b\n#comment=off\ncomm=short\nno equals sign\nmem=1G\n";
    let frontend = frontend_with(PLUGIN, text);
    frontend.write("job.sh", "#!/bin/sh\n#SBATCH --mem=2G\n");
    let line = format!("{AT_HOME} sbatch.p job.sh");
    let job = frontend.job("tinygpu", &frontend.submit(&line));
    let recorded = ["JobName", "TimeLimit", "Comment", "MinMemoryNode"].map(|field| &job[field]);
    assert_eq!(recorded, ["star", "00:08:00", "a=b", "2G"]);

    let options = &frontend.plan(&line)["components"][0]["options"];
    let ours = ["job-name", "time", "comment", "mem"].map(|name| &options[name]["value"]);
    assert_eq!(ours, ["star", "8", "a=b", "2G"]);
    assert_eq!(
        options["time"],
        serde_json::json!({"value": "8", "origin": "user-defaults", "line": 6})
    );
}

#[test]
fn without_the_plugin_the_file_counts_for_nothing() {
    let frontend = frontend_with("", "gres=gpu:1\nmem=4G\n");
    assert_eq!(frontend.findings(&format!("{AT_HOME} sbatch.p --wrap=true")), "gpu-required");
    let id = frontend.submit(&format!("{AT_HOME} sbatch.p -H -G1 --wrap=true"));
    assert_eq!(frontend.job("tinygpu", &id)["MinMemoryCPU"], "100M");
}

#[test]
fn the_local_cluster_is_the_one_that_the_last_include_names() {
    let mut frontend = Frontend::new();
    frontend.link_plain_names();
    let conf = format!("ClusterName=tinygpu\nInclude {}\n", slurm_conf("tinyfat"));
    let conf = frontend.write("slurm.conf", conf);
    frontend.set("SLURM_CONF", conf.to_str().unwrap());

    let id = frontend.submit("SLURMWRAP_PROFILE=tinygpu sbatch -H -G1 --wrap=true");
    assert_eq!(frontend.own_jobs("tinygpu", "all"), [id]);
    // With no `--clusters`, which would need the database, the id is plain.
    let id = frontend.stdout("SLURMWRAP_PROFILE=tinyfat sbatch -H --parsable --wrap=true");
    assert_eq!(frontend.own_jobs("tinyfat", "all"), [id]);
}
