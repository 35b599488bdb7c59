//! Each way in which our reading once differed from Slurm's.

use super::bench::{Bench, Verdict};
use super::cases::Case;
use super::same_reading::{compare, no_policy};
use crate::frontend::{Frontend, release};

#[track_caller]
fn is_read_alike(line: &'static str, directives: &str) {
    assert_eq!(compare(&Bench::new(&no_policy()), &Case::of(line, directives)), Verdict::Same);
}

#[test]
fn repeated_mail_types_accumulate_or_replace_as_the_release_has_it() {
    is_read_alike("sbatch --mail-type=fail job.sh", "#SBATCH --mail-type=END\n#PBS -m b");
    is_read_alike("sbatch job.sh", "#PBS -m ab\n#PBS -m e\n#PBS -m n");
    is_read_alike("srun --mail-type=ALL --mail-type=NONE true", "");
}

#[test]
fn each_half_of_switches_is_set_by_itself() {
    is_read_alike("SBATCH_WAIT4SWITCH=30 sbatch job.sh", "");
    is_read_alike("SBATCH_WAIT4SWITCH=30 sbatch job.sh", "#SBATCH --switches=2@10");
    is_read_alike("salloc --switches=2@10 --switches=3 true", "");
}

#[test]
fn a_yes_to_kill_on_invalid_dep_cannot_be_taken_back() {
    is_read_alike("sbatch --kill-on-invalid-dep=no job.sh", "#SBATCH --kill-on-invalid-dep=yes");
}

#[test]
fn an_option_undoes_its_opposite() {
    is_read_alike("sbatch --requeue job.sh", "#SBATCH --no-requeue");
    is_read_alike("SALLOC_NO_BELL=1 salloc --bell true", "");
    is_read_alike("SBATCH_EXCLUSIVE= sbatch job.sh", "#SBATCH --oversubscribe");
    is_read_alike("SBATCH_THREAD_SPEC=2 sbatch -S2 job.sh", "");
    is_read_alike("sbatch -w n3 job.sh", "#SBATCH --nodefile=hosts");
    is_read_alike("sbatch -F hosts job.sh", "#SBATCH --nodelist=n3");
}

#[test]
fn the_requeue_variable_is_a_flag_until_the_option_takes_a_value() {
    if release() < "25.11" {
        is_read_alike("SBATCH_REQUEUE=1 sbatch job.sh", "");
        is_read_alike("SBATCH_REQUEUE=0 sbatch job.sh", "#SBATCH --requeue");
    } else {
        is_read_alike("SBATCH_REQUEUE=expedite sbatch --requeue job.sh", "");
    }
}

#[test]
fn a_hint_is_dropped_beside_a_rival_unless_it_alone_is_no_variable() {
    is_read_alike("sbatch --threads-per-core=1 job.sh", "#SBATCH --hint=nomultithread");
    is_read_alike("SLURM_HINT=multithread SLURM_THREADS_PER_CORE=2 srun true", "");
    is_read_alike("SBATCH_THREADS_PER_CORE=2 sbatch --hint=memory_bound job.sh", "");
    is_read_alike("srun --hint=memory_bound --cpu-bind=verbose true", "");
}

#[test]
fn a_hint_reaches_the_next_component_as_a_variable() {
    is_read_alike(
        "sbatch --hint=nomultithread : job.sh",
        "#SBATCH hetjob\n#SBATCH --hint=multithread",
    );
    is_read_alike("salloc --hint=nomultithread : true", "");
}

#[test]
fn a_hint_dropped_in_one_component_still_counts_in_the_next() {
    is_read_alike("SBATCH_HINT=memory_bound sbatch -B1 : job.sh", "");
}

#[test]
fn after_export_file_later_components_see_no_variables() {
    is_read_alike("SBATCH_PARTITION=work sbatch --export-file=hosts : job.sh", "");
}

#[test]
fn only_the_bare_word_hetjob_is_special() {
    is_read_alike("sbatch job.sh", "#SBATCH -J 'hetjob'\n#SBATCH --comment hetjob#x\n#SBATCH -H");
}

#[test]
fn no_variable_takes_ignore_pbs_back() {
    is_read_alike("SBATCH_IGNORE_PBS=0 sbatch job.sh", "#SBATCH --ignore-pbs\n#PBS -q work");
}

#[test]
fn ignore_pbs_in_a_later_section_counts_from_there_on() {
    is_read_alike("sbatch job.sh", "#PBS -q work\n#SBATCH hetjob\n#SBATCH --ignore-pbs");
}

#[test]
fn sbatch_first_reads_its_arguments_without_their_colons() {
    is_read_alike("sbatch -q : -q --wrap=true", "");
    is_read_alike("sbatch -a : : --wrap=true", "");
}

#[test]
fn a_later_components_mem_spares_one_with_mem_per_cpu() {
    is_read_alike("sbatch --mem-per-cpu=5 : --mem=1G job.sh", "");
}

#[test]
fn a_backslash_protects_a_space_only_from_24_05() {
    is_read_alike("sbatch job.sh", "#SBATCH -J a\\ -H");
}

#[test]
fn srun_takes_its_cpus_from_the_variable_of_its_release() {
    is_read_alike("SRUN_CPUS_PER_TASK=2 SLURM_CPUS_PER_TASK=3 srun true", "");
}

#[test]
fn sockets_and_cores_are_rivals_of_a_hint_only_in_newer_releases() {
    is_read_alike("salloc --hint=compute_bound --cores-per-socket=2 true", "");
    is_read_alike("SBATCH_HINT=memory_bound sbatch --sockets-per-node=2 job.sh", "");
    is_read_alike("SLURM_HINT=compute_bound SLURM_NCORES_PER_SOCKET=1 srun true", "");
}

#[test]
fn sruns_network_reaches_the_next_component_as_a_variable() {
    is_read_alike("SLURM_NETWORK=a srun --network=b : -n1 true", "");
    is_read_alike("SLURM_NETWORK=a srun --network= : -n1 true", "");
}

#[test]
fn an_entry_of_tres_per_task_and_its_own_option_outrank_each_others_variables() {
    for line in [
        "SBATCH_TRES_PER_TASK=cpu=4,gres/gpu=1 sbatch -c2 job.sh",
        "SALLOC_TRES_PER_TASK=cpu:4 salloc --cpus-per-gpu=3 true",
        "SLURM_TRES_PER_TASK=gres/gpu=1 srun --gpus-per-task=2 true",
        "SLURM_TRES_PER_TASK=gres/gpu=1 srun --gpus-per-task=v100 true",
        "SLURM_TRES_PER_TASK=gres/gpu=1 srun --gpus-per-task= true",
        "SLURM_TRES_PER_TASK=gres/gpu:a100=1 srun --gpus-per-task=v100 true",
        "SLURM_TRES_PER_TASK=gres/gpu:a100=1 srun --gpus-per-task=0 true",
    ] {
        is_read_alike(line, "");
    }
    if release() >= "26.05" {
        is_read_alike("SBATCH_GPUS_PER_TASK=2 SBATCH_TRES_PER_TASK=gres/gpu=1 sbatch job.sh", "");
    }
    if release() >= "23.11" {
        is_read_alike("SLURM_CPUS_PER_TASK=3 srun --tres-per-task=cpu=2 true", "");
        is_read_alike(
            "SBATCH_GPU_BIND=single:1 sbatch job.sh",
            "#SBATCH --tres-bind=gres/gpu:closest",
        );
    }
}

#[test]
fn a_hint_and_sockets_from_variables_both_stay() {
    is_read_alike("SLURM_NSOCKETS_PER_NODE=8 SLURM_HINT=nomultithread srun true", "");
}

#[test]
fn nodes_that_srun_has_lowered_no_longer_count_as_a_variable() {
    is_read_alike("SLURM_NPROCS=1 SLURM_JOB_NUM_NODES=3 srun --ntasks-per-node=3 true", "");
}

#[test]
fn a_gpu_type_for_each_task_needs_a_count_in_newer_releases() {
    is_read_alike("srun --gpus-per-task=v100 true", "");
    let frontend = Frontend::new();
    frontend.site(&format!("slurm.release = '{}'\n[profiles.p]\nrequire-gpu = true\n", release()));
    let options = "-p v100 -n1 --gpus-per-task=v100";
    let id = frontend.slurm("tinygpu", &format!("sbatch --parsable -H {options} --wrap=true"));
    let has_gpu = frontend.job("tinygpu", &id).contains_key("TresPerTask");
    let verdict = frontend.plan(&format!("sbatch.p {options} --wrap=true"))["verdict"].clone();
    assert_eq!([has_gpu, verdict == "run"], [release() < "24.11"; 2]);
}

#[test]
fn several_gpu_types_for_each_task_count_as_the_controller_records_them() {
    let frontend = Frontend::new();
    frontend.site(&format!("slurm.release = '{}'\n[profiles.p]\n", release()));
    let options = "-p work -n1 --gpus-per-task=rtx3080:1,rtx2080ti:1";
    let plan = frontend.plan(&format!("sbatch.p {options} --wrap=true"));
    // No node has both types, so the job is accepted only if Slurm drops the second.
    let line = format!("/usr/bin/sbatch -M tinygpu --test-only {options} --wrap=true");
    let counted = (plan["components"][0]["gpus"].as_u64(), frontend.run(&line).status);
    assert_eq!(counted, if release() == "24.11" { (Some(1), 0) } else { (Some(2), 1) });
}

#[test]
fn ntasks_per_tres_outranks_the_variable_for_ntasks_per_gpu() {
    is_read_alike("SLURM_NTASKS_PER_GPU=2 srun --ntasks-per-tres=8 -G1 true", "");
}

#[test]
fn sruns_tasks_per_node_can_outrank_the_variable_for_its_tasks() {
    is_read_alike("SLURM_NPROCS=7 srun --ntasks-per-node=2 -N3 true", "");
    is_read_alike("SLURM_NTASKS=7 srun --ntasks-per-node=2 -w n1,n2 true", "");
    is_read_alike("SLURM_NTASKS=4 SLURM_JOB_NUM_NODES=2 srun --ntasks-per-node=2 true", "");
}
