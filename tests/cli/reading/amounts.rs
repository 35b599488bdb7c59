//! The `job.*` amounts, as a rule with `max` sees them.

use crate::support::Sandbox;

/// A size is in MiB.
#[track_caller]
fn amount_is(fact: &str, cases: &[(&str, u64)]) {
    for (words, amount) in cases {
        let unit = |number| {
            if fact.starts_with("mem") { format!("'{number}M'") } else { format!("{number}") }
        };
        let rule = |id, max| {
            format!("[[profiles.p.rules]]\nid = '{id}'\nmax = {{ job.{fact} = {} }}\n", unit(max))
        };
        let site = format!(
            "version = 1\n[profiles.p]\n{}{}",
            rule("enough", *amount),
            rule("one-less", amount - 1)
        );
        let findings = Sandbox::with_site(&site).findings(&format!("sbatch.p {words} --wrap=true"));
        // Some releases refuse a request that asks twice, which has a warning of its own.
        assert_eq!(
            findings.trim_end_matches(" option-conflict"),
            "one-less",
            "job.{fact} of {words}"
        );
    }
}

#[test]
fn gpus_multiply_with_nodes_or_tasks() {
    amount_is(
        "gpus",
        &[
            ("-N2 --gres=gpu:2 -n4 -c8", 4),
            ("-N2 -n1 --gres=gpu:2", 2),
            ("-N2 --ntasks-per-node=2 --gpus-per-task=2", 8),
            ("--gpus-per-node=8 --gres=gpu:2", 2),
            ("--gres=gpu:8,gpu:3,gpu:0", 3),
        ],
    );
}

#[test]
fn nodes_are_the_fewest_that_will_do() {
    amount_is(
        "nodes",
        &[
            ("-N2-4", 2),
            ("-N 8,2,4", 2),
            ("-N1k", 1024),
            ("-w 'n[1-3],n2'", 3),
            ("-n5 --ntasks-per-node=2", 3),
            ("-G4 --gpus-per-node=2", 2),
            ("-N4 -n2", 2),
        ],
    );
}

#[test]
fn cpus_come_from_tasks_gpus_or_mincpus() {
    amount_is(
        "cpus",
        &[
            ("-n4 -c8", 32),
            ("-N2 --ntasks-per-node=3", 6),
            ("-G2 --cpus-per-gpu=6", 12),
            ("-n2 --tres-per-task=cpu=4", 8),
            ("-N2 --mincpus=16", 32),
            ("-O -n8 -c4", 4),
        ],
    );
}

#[test]
fn gpus_per_node_are_those_of_the_busiest() {
    amount_is(
        "gpus-per-node",
        &[("-N2 --gres=gpu:3", 3), ("-G5 -N2", 3), ("-N1 -n4 --gpus-per-task=1", 4)],
    );
}

#[test]
fn cpus_per_node_are_those_of_the_busiest() {
    amount_is(
        "cpus-per-node",
        &[
            ("-N2 -n5 -c2", 6),
            ("-n64 -c2", 2),
            ("--ntasks-per-node=4 -c2", 8),
            ("--gres=gpu:2 --cpus-per-gpu=4", 8),
            ("--mincpus=16", 16),
        ],
    );
}

#[test]
fn memory_per_node_comes_from_any_memory_option() {
    amount_is(
        "mem-per-node",
        &[
            ("--mem=2gb", 2048),
            ("--mem=2049K", 3),
            ("-c4 --mem-per-cpu=500", 2000),
            ("--gres=gpu:2 --mem-per-gpu=1G", 2048),
        ],
    );
}

#[test]
fn cpus_per_gpu_are_rounded_up() {
    amount_is(
        "cpus-per-gpu",
        &[("-N2 --gres=gpu:2 -n4 -c8", 8), ("-G2 -c5", 3), ("-G2 --cpus-per-gpu=6", 6)],
    );
}

#[test]
fn memory_per_gpu_comes_from_any_memory_option() {
    amount_is(
        "mem-per-gpu",
        &[
            ("-G2 --mem-per-gpu=1G", 1024),
            ("--gres=gpu:2 --mem=4G", 2048),
            ("-G2 -c5 --mem-per-cpu=100", 250),
        ],
    );
}

#[test]
fn an_array_counts_each_index_once() {
    amount_is("array-size", &[("-a 1-12", 12), ("-a 0-9:3%2", 4), ("-a 1-5,3-8,20", 9)]);
}

#[test]
fn a_memory_of_zero_is_above_any_limit_and_an_unreadable_one_is_not_checked() {
    let sandbox = Sandbox::with_site(
        "version = 1\n[[profiles.p.rules]]\nid = 'limit'\nmax = { job.mem-per-node = '9T' }\n",
    );
    assert_eq!(sandbox.plan("sbatch.p --mem=0 --wrap=true")["verdict"], "reject");
    assert_eq!(sandbox.plan("sbatch.p --mem=99.5T --wrap=true")["verdict"], "run");
}
