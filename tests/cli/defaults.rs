//! What is added, and above all when it is not.

use serde_json::json;

use crate::support::Sandbox;

fn with_defaults(defaults: &str) -> Sandbox {
    Sandbox::with_site(&format!(
        "slurm.extra-options = {{ image = 'value' }}\nprofiles.p.defaults = {{ {defaults} }}"
    ))
}

#[test]
fn a_default_yields_to_every_layer_even_an_empty_one() {
    let sandbox = with_defaults("partition = 'p'");
    for (name, line) in [
        ("own.sh", "#SBATCH --part q"),
        ("pbs.sh", "#PBS -q q"),
        ("bsub.sh", "#BSUB -q q"),
        ("late.sh", "true\n#SBATCH -p q"),
    ] {
        sandbox.write(name, format!("#!/bin/sh\n{line}\n"));
    }
    let lines = [
        "sbatch.p -pq late.sh",
        "SBATCH_PARTITION= sbatch.p late.sh",
        "sbatch.p own.sh",
        "sbatch.p <own.sh",
        "sbatch.p pbs.sh",
        "sbatch.p bsub.sh",
        "SLURM_PARTITION=q srun.p x",
    ];
    for line in lines {
        assert_eq!(sandbox.added(line), "", "{line}");
    }
    for line in [
        "sbatch.p late.sh -p q",
        "SLURM_PARTITION=q sbatch.p late.sh",
        "sbatch.p --ignore-pbs pbs.sh",
    ] {
        assert_eq!(sandbox.added(line), "--partition=p", "{line}");
    }
}

#[test]
fn any_member_of_a_family_silences_it() {
    let families: [(&str, &str, &[&str]); 6] = [
        (
            "gres = 'gpu:1'",
            "--gres=gpu:1",
            &[
                "--gres=scratch:5",
                "-G2",
                "--gpus-per-node=2",
                "--gpus-per-socket=1",
                "--gpus-per-task=1",
                "--ntasks-per-gpu=2",
                "--tres-per-task=gres/gpu:1",
            ],
        ),
        ("mem = '2G'", "--mem=2G", &["--mem-per-cpu=1G", "--mem-per-gpu=1G"]),
        ("cpus-per-task = 2", "--cpus-per-task=2", &["--cpus-per-gpu=2", "--tres-per-task=cpu=4"]),
        ("time-min = '0:05:00'", "--time-min=0:05:00", &["--time=1", "--time-min=9"]),
        ("export = 'NONE'", "--export=NONE", &["--export=ALL", "--export-file=f"]),
        ("exclusive = true", "--exclusive", &["-s", "--exclusive=user"]),
    ];
    for (default, word, members) in families {
        let sandbox = with_defaults(default);
        assert_eq!(sandbox.added("sbatch.p --tres-per-task=license/a=1 --wrap=x"), word);
        for member in members {
            assert_eq!(sandbox.added(&format!("sbatch.p {member} --wrap=x")), "", "{member}");
        }
    }
}

#[test]
fn export_is_for_sbatch_alone_and_not_for_tools_or_pbs_v() {
    let sandbox = with_defaults("export = 'NONE'");
    sandbox.write("pbs.sh", "#!/bin/sh\n#PBS -V\n");
    for line in ["srun.p x", "salloc.p", "SLURMWRAP_WITH=1 sbatch.p --wrap=x", "sbatch.p pbs.sh"] {
        assert_eq!(
            (sandbox.added(line), &sandbox.plan(line)["env"]),
            (String::new(), &json!({})),
            "{line}"
        );
    }
}

#[test]
fn steps_get_the_scripts_environment_whoever_asked_for_none() {
    let sandbox = with_defaults("");
    assert_eq!(
        sandbox.plan("sbatch.p --export=none --wrap=x")["env"],
        json!({ "SLURM_EXPORT_ENV": "ALL" })
    );
    assert_eq!(
        sandbox.plan("SLURM_EXPORT_ENV=PATH sbatch.p --export=NONE --wrap=x")["env"],
        json!({})
    );
    assert_eq!(sandbox.plan("sbatch.p --export=A,ALL --wrap=x")["env"], json!({}));
}

#[test]
fn a_default_is_skipped_where_it_cannot_apply() {
    let sandbox =
        with_defaults("array = '1-2', cpus-per-gpu = 4, cpus-per-task = 2, image = 'a b'");
    assert_eq!(sandbox.added("srun.p x"), "--cpus-per-task=2 --image=a b");
    assert_eq!(sandbox.added("sbatch.p -G1 --image c --wrap=x"), "--array=1-2 --cpus-per-gpu=4");
    assert_eq!(
        with_defaults("mem-per-gpu = '1G', gpus = 1").added("srun.p x"),
        "--mem-per-gpu=1G --gpus=1"
    );
}

#[test]
fn the_partition_comes_from_the_user_a_rule_the_gpu_type_or_the_profile() {
    let sandbox = Sandbox::with_site(
        r#"[profiles.p]
        defaults.partition = "usual"
        partitions = { first = { gpus = { a = 1, b = 1 } }, usual = { gpus = { a = 1 } }, second = { gpus = { b = 1 } } }
        rules = [{ id = "r", when = { qos = "debug" }, defaults = { partition = "debug" } }]"#,
    );
    let cases = [
        ("-G b:1 -p second", ""),
        ("-G b:1 -q debug", "debug"),
        ("-G b:1", "first"),
        ("-G a:1", "usual"),
        ("", "usual"),
        ("-G b:1 --reservation=r", ""),
    ];
    for (options, partition) in cases {
        assert_eq!(
            sandbox.added(&format!("srun.p {options} x")).trim_start_matches("--partition="),
            partition,
            "{options}"
        );
    }
}

#[test]
fn the_first_rule_to_fill_a_family_wins_and_conditions_do_not_see_other_defaults() {
    let sandbox = Sandbox::with_site(
        r#"[profiles.p]
        defaults = { mem = "1G", time = "1:00:00" }
        partitions.marked.default = true
        rules = [
            { id = "a", when = { partition = "marked" }, defaults = { mem-per-cpu = "2G" } },
            { id = "b", when = { mem-per-cpu = true }, defaults = { qos = "saw-it" } },
        ]"#,
    );
    assert_eq!(sandbox.added("srun.p x"), "--mem-per-cpu=2G --time=1:00:00");
    assert_eq!(sandbox.added("srun.p -p marked,other x"), "--mem=1G --time=1:00:00");
    assert_eq!(sandbox.added("srun.p --reservation=r x"), "--mem=1G --time=1:00:00");
    assert_eq!(sandbox.added("srun.p --mem-per-cpu=1G -t 5 x"), "--qos=saw-it");
}

#[test]
fn a_heterogeneous_job_gets_only_what_every_component_would_get_alike() {
    let sandbox = with_defaults("partition = 'p', time = '1:00:00', mem = '1G'");
    assert_eq!(
        sandbox.stdout("salloc.p --mem=2G : -n2"),
        "--partition=p --time=1:00:00 --mem=2G : --partition=p --time=1:00:00 -n2"
    );
    assert_eq!(sandbox.added("salloc.p : -p q --mem-per-cpu=1G"), "--time=1:00:00");
    sandbox.write("job.sh", "#!/bin/sh\n#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -t 7\n");
    assert_eq!(sandbox.stdout("sbatch.p job.sh"), "--partition=p --mem=1G job.sh");
}

#[test]
fn a_default_that_is_left_out_does_not_count() {
    let sandbox = Sandbox::with_site(
        "profiles.p = { require-gpu = true, defaults = { gres = 'gpu:1', cpus-per-gpu = 2 } }",
    );
    assert_eq!(
        [sandbox.added("salloc.p : -G2"), sandbox.findings("salloc.p : -G2")],
        ["", "gpu-required"]
    );
    assert_eq!(sandbox.findings("salloc.p : -n2"), "");
}

#[test]
fn a_default_gpu_type_picks_its_partition() {
    let sandbox = Sandbox::with_site(
        r#"[profiles.p]
        defaults.gres = "gpu:b:1"
        partitions = { usual = { default = true, gpus = { a = 1 } }, other = { gpus = { b = 1 } } }
        rules = [{ id = "r", when = { partition = "other" }, defaults = { qos = "q" } }]"#,
    );
    assert_eq!(sandbox.added("srun.p x"), "--partition=other --qos=q --gres=gpu:b:1");
    assert_eq!(sandbox.added("srun.p -G1 x"), "");
}

#[test]
fn a_typed_job_leaves_the_usual_partition_only_if_the_table_says_that_the_type_is_not_there() {
    let added = |usual: &str| {
        let site =
            format!("profiles.p.partitions = {{ {usual}, other = {{ gpus = {{ b = 1 }} }} }}");
        Sandbox::with_site(&site).added("srun.p -G b:1 x")
    };
    for gpus in ["", ", gpus = 4", ", gpus = { a = 1, b = 1 }"] {
        assert_eq!(added(&format!("usual = {{ default = true{gpus} }}")), "", "{gpus}");
    }
    for gpus in ["0", "{ a = 1 }"] {
        let usual = format!("usual = {{ default = true, gpus = {gpus} }}");
        assert_eq!(added(&usual), "--partition=other", "{gpus}");
    }
    assert_eq!(added("unmarked = { gpus = 4 }"), "--partition=other");
}
