//! Variables that stand for options.

use super::{read, read_line, with_script};

#[test]
fn a_variable_beats_the_script_and_loses_to_the_command_line() {
    let sandbox = with_script("#SBATCH -p script -t1 -A script");
    assert_eq!(
        read(&sandbox, "SBATCH_PARTITION=env SBATCH_TIMELIMIT=2 sbatch.open -t3 job.sh"),
        "account=script partition=env time=3"
    );
}

#[test]
fn each_command_has_its_own() {
    let all = "SBATCH_PARTITION=a SLURM_PARTITION=b SALLOC_PARTITION=c SRUN_PARTITION=d";
    for (command, expected) in [("sbatch", "a"), ("srun", "b"), ("salloc", "c")] {
        assert_eq!(
            read_line(&format!("{all} {command}.open job.sh")),
            format!("partition={expected}")
        );
    }
}

#[test]
fn of_two_for_one_option_the_later_in_slurms_list_wins() {
    assert_eq!(read_line("SLURM_CLUSTERS=a SBATCH_CLUSTERS=b sbatch.open job.sh"), "clusters=a");
    assert_eq!(read_line("SLURM_NTASKS=1 SLURM_NPROCS=2 srun.open true"), "ntasks=1");
}

#[test]
fn an_empty_one_wipes_out_the_scripts_value() {
    assert_eq!(
        read(&with_script("#SBATCH -p a"), "SBATCH_PARTITION= sbatch.open job.sh"),
        "partition="
    );
}

#[test]
fn an_empty_one_is_the_bare_option_where_the_value_is_optional() {
    assert_eq!(read_line("SBATCH_EXCLUSIVE= sbatch.open job.sh"), "exclusive");
}

#[test]
fn a_flag_is_set_by_nothing_yes_or_a_number_and_cleared_by_all_else() {
    let sandbox = with_script("#SBATCH --overcommit");
    for value in ["", "Yes", "2", "-1"] {
        assert_eq!(
            read_line(&format!("SBATCH_OVERCOMMIT={value} sbatch.open job.sh")),
            "overcommit"
        );
    }
    for value in ["0", "no", "true"] {
        assert_eq!(read(&sandbox, &format!("SBATCH_OVERCOMMIT={value} sbatch.open job.sh")), "");
    }
}

#[test]
fn a_memory_option_in_the_script_clears_its_rivals_variables() {
    let sandbox = with_script("#SBATCH --mem-per-cpu=1G");
    assert_eq!(read(&sandbox, "SBATCH_MEM_PER_NODE=8G sbatch.open job.sh"), "mem-per-cpu=1G");
}

#[test]
fn two_variables_make_up_switches() {
    assert_eq!(
        read_line("SBATCH_REQ_SWITCH=2 SBATCH_WAIT4SWITCH=30 sbatch.open job.sh"),
        "switches=2@30"
    );
}

#[test]
fn those_of_later_releases_count() {
    assert_eq!(
        read_line("SLURM_CPUS_PER_TASK=4 SRUN_OUTPUT=o srun.open true"),
        "cpus-per-task=4 output=o"
    );
}
