//! Each way in which a default once changed a request, or had Slurm refuse it.

use super::bench::{Bench, Verdict};
use super::cases::Case;
use super::only_adds::compare;
use crate::frontend::Frontend;

fn bench(defaults: &str) -> Bench {
    Bench::new(&format!("[profiles.p]\ndefaults = {{ {defaults} }}\n"))
}

#[track_caller]
fn keeps_its_meaning(defaults: &str, line: &'static str, directives: &str) {
    assert_eq!(compare(&bench(defaults), "p", &Case::of(line, directives)), Verdict::Same);
}

#[test]
fn a_default_chdir_does_not_swap_the_script_for_one_of_the_same_name() {
    keeps_its_meaning("chdir = 'sub'", "sbatch job.sh", "#SBATCH --comment=mine");
}

#[test]
fn a_default_chdir_does_not_move_the_files_of_sallocs_later_components() {
    keeps_its_meaning("chdir = '/tmp'", "salloc : -F hosts true", "");
}

#[test]
fn a_default_ignore_pbs_does_not_drop_the_users_lines() {
    keeps_its_meaning("ignore-pbs = true", "sbatch job.sh", "#PBS -q work");
}

#[test]
fn a_default_export_file_does_not_hide_variables_from_later_components() {
    keeps_its_meaning("export-file = '/dev/null'", "SBATCH_PARTITION=work sbatch : job.sh", "");
}

#[test]
fn a_default_number_of_tasks_does_not_take_nodes_away() {
    keeps_its_meaning("ntasks = 1", "srun -N2-4 true", "");
    keeps_its_meaning("ntasks-per-node = 2", "salloc -N1-3 true", "");
    keeps_its_meaning("ntasks = 1", "salloc -w n1,n2 true", "");
    keeps_its_meaning("ntasks = 1", "srun --ntasks-per-node=2 -F hosts true", "");
}

#[test]
fn a_default_number_of_nodes_does_not_contradict_the_users_hosts_or_tasks() {
    keeps_its_meaning("nodes = 1", "sbatch -w n[1-3] job.sh", "");
    keeps_its_meaning("nodelist = 'n1'", "srun --ntasks-per-node=4 -n8 true", "");
    keeps_its_meaning("nodes = 2", "srun --ntasks-per-node=1 -n8 true", "");
}

#[test]
fn a_default_hint_does_not_wipe_out_sockets_or_cores() {
    keeps_its_meaning("hint = 'nomultithread'", "sbatch --sockets-per-node=2 job.sh", "");
    keeps_its_meaning("hint = 'nomultithread'", "srun --cores-per-socket=8 true", "");
}

#[test]
fn default_cpus_per_task_do_not_raise_mincpus() {
    keeps_its_meaning("cpus-per-task = 7", "sbatch job.sh", "#PBS -l ncpus=2");
}

#[test]
fn no_default_is_one_that_srun_refuses_beside_the_users_option() {
    keeps_its_meaning("exclusive = true", "srun --whole true", "");
    keeps_its_meaning("overlap = true", "srun --exclusive --oversubscribe true", "");
    keeps_its_meaning("exclude = 'n1'", "srun --relative=1 true", "");
    keeps_its_meaning("nodelist = 'n1'", "srun --relative=1 true", "");
}

#[test]
fn an_exclusive_variable_still_counts_beside_overlap() {
    keeps_its_meaning("oversubscribe = true", "SLURM_EXCLUSIVE= srun --overlap true", "");
}

#[test]
fn a_default_switches_does_not_replace_the_variables_wait() {
    let plan =
        bench("switches = '7@77'").plan("p", &Case::of("SBATCH_WAIT4SWITCH=5 sbatch job.sh", ""));
    assert_eq!(plan["added"], serde_json::json!([]));
}

/// The checks of GPU counts are skipped under `--clusters`, so the generated cases never meet them.
#[test]
fn the_controller_takes_with_defaults_what_it_takes_without() {
    const DEFAULTS: [&str; 6] = [
        "gres = 'gpu:1', mem-per-gpu = '1G', cpus-per-gpu = 2",
        "gpus = 1, mem = '1G', cpus-per-task = 2",
        "gpus-per-node = 1, mem-per-cpu = '1G', ntasks = 1",
        "nodes = 2, time = '0:05:00'",
        "nodes = 1, exclusive = true",
        "ntasks-per-node = 1, exclude = 'tg060'",
    ];
    const REQUESTS: [&str; 14] = [
        "",
        "-N2",
        "-n2",
        "-N1 -n4",
        "-n4 --ntasks-per-node=2",
        "-w tg090",
        "-w tg[090-091]",
        "-G1",
        "-G2 --gres=gpu:1",
        "-n2 --gpus-per-task=1",
        "-n4 --ntasks-per-gpu=2",
        "--gres=none -c2",
        "--gres=gpu:a100:2 --mem-per-gpu=1G --cpus-per-gpu=2",
        "-t 20 --time-min=10 --mem=1G",
    ];
    let frontend = Frontend::new().of_cluster("tinygpu");
    let profiles = DEFAULTS
        .iter()
        .enumerate()
        .map(|(n, set)| format!("[profiles.p{n}]\ndefaults = {{ {set} }}\n"));
    frontend.site(&format!("version = 1\n{}", profiles.collect::<String>()));
    for request in REQUESTS {
        let wrapped = (0..DEFAULTS.len()).map(|n| format!("sbatch.p{n}"));
        for command in wrapped.chain(["/usr/bin/sbatch".into()]) {
            frontend.stdout(&format!("{command} --test-only -p a100 {request} --wrap=true"));
        }
    }
}
