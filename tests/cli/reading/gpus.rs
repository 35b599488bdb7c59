//! The GPUs that a request asks for.

use serde_json::{Value, json};

use super::with_script;
use crate::support::sandbox::SITE_FILE;
use crate::support::{EXAMPLE_SITE, Sandbox};

#[track_caller]
fn gpus(words: &str) -> Value {
    with_script("").plan(&format!("sbatch.open {words} job.sh"))["components"][0]["gpus"].take()
}

#[test]
fn every_spelling_counts() {
    for words in [
        "--gres=gpu:2",
        "--gres=tmp:5,gpu:a100:2",
        "--gres=gres:gpu:2",
        "--gres=gres/gpu=2",
        "--gres=gpu -N2",
        "--gres=gpu:2080ti -N2",
        "-G2",
        "--gpus=a100:1,v100",
        "--gpus-per-node=a100:2",
        "--gpus-per-socket=2 --sockets-per-node=1",
        "--gpus-per-task=1 -n2",
        "--tres-per-task=cpu=4,gres/gpu:a100=1 -n2",
        "--tres-per-task=gres:gpu:2 -n1",
        "--ntasks-per-gpu=2 -n4",
        "--ntasks-per-gpu=3 -N2",
    ] {
        assert_eq!(gpus(words), 2, "{words}");
    }
}

#[test]
fn sbatch_has_a_task_and_so_gpus_for_each_socket_but_srun_has_not() {
    let words = "-N1 --sockets-per-node=2 --gpus-per-socket=2";
    assert_eq!(gpus(words), 4);
    assert_eq!(with_script("").plan(&format!("srun.open {words} x"))["components"][0]["gpus"], 2);
}

#[test]
fn variables_and_pbs_lines_count() {
    for (variable, lines) in [
        ("SBATCH_GRES=gpu:2", ""),
        ("SBATCH_GPUS=2", ""),
        ("", "#PBS -l nodes=2:gpus=1"),
        ("", "#PBS -l naccelerators=2"),
        ("", "#PBS -l nodes=2,accelerator=true"),
    ] {
        let plan = with_script(lines).plan(&format!("{variable} sbatch.open job.sh"));
        assert_eq!(plan["components"][0]["gpus"], 2, "{variable}{lines}");
    }
}

#[test]
fn what_only_sounds_like_a_gpu_is_none() {
    for words in [
        "--gres=gpu:0",
        "--gres=none",
        "--gres=",
        "-G0",
        "--gres=GPU:1",
        "--exclusive",
        "-C gpu",
        "--mem-per-gpu=1G",
    ] {
        assert_eq!(gpus(words), 0, "{words}");
    }
}

#[test]
fn a_share_or_an_unreadable_count_is_unknown() {
    for words in ["--gres=shard:2", "--gres=mps:50", "--gres=gpu:a100:x", "--gres=gpu:1 -N two"] {
        assert_eq!(gpus(words), json!(null), "{words}");
    }
}

/// The file records what two releases did with each request, on nodes like the example's tinygpu.
#[test]
fn no_request_that_ran_is_rejected_or_counted_above_what_it_was_granted() {
    // 22.05 granted this fewer GPUs than it asks for, and 26.05 refused it.
    const SHORT_CHANGED: &str = "-p a100 -G6 --gpus-per-task=2";
    let site = EXAMPLE_SITE.replace("require-gpu = true", "");
    let sandbox = Sandbox::with_site(&site);
    let rows = include_str!("../../data/gpu-amounts.tsv")
        .lines()
        .map(|row| row.split('\t').collect::<Vec<_>>());
    let ran: Vec<_> = rows.filter(|row| row[2] == "ran").collect();
    assert!(ran.len() > 70);
    for row in ran {
        let [args, _, _, gpus, nodes] = row[..] else { panic!("{row:?}") };
        let rule = format!(
            "[[profiles.tinygpu.rules]]\nid = 'granted'\nmax = {{ job.nodes = {nodes} }}\n"
        );
        sandbox.write(SITE_FILE, format!("{site}\n{rule}"));
        let plan = sandbox.plan(&format!("set -f; sbatch.tinygpu {args} --wrap=true"));
        assert_eq!(plan["verdict"], "run", "{args}: {}", plan["findings"]);
        let counted = plan["components"][0]["gpus"].as_u64().unwrap();
        assert!(counted <= gpus.parse().unwrap() || args == SHORT_CHANGED, "{args}: {counted}");
        assert!(counted > 0 || args.ends_with("--exclusive"), "{args}");
    }
}
