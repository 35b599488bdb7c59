//! `#PBS` and `#BSUB` lines.

use super::{read, read_script, with_script};

#[test]
fn pbs_options_are_shown_as_sbatch_translates_them() {
    assert_eq!(
        read_script(
            "#PBS -q a -N n -M me -m be -V\n#PBS -l walltime=1:00:00,mem=4gb,nodes=2:ppn=4:gpus=1"
        ),
        "gpus-per-node=1 job-name=n mail-type=BEGIN,END mail-user=me mem=4g nodes=2 ntasks=8 partition=a time=1:00:00"
    );
}

#[test]
fn ngpus_asks_for_no_gpu() {
    assert_eq!(read_script("#PBS -l select=1:ncpus=4:ngpus=1"), "mincpus=4 nodes=1");
}

#[test]
fn a_torque_property_is_taken_for_a_host() {
    assert_eq!(read_script("#PBS -l nodes=1:v100"), "nodelist=v100 nodes=1");
}

#[test]
fn accelerators_and_variables_add_to_what_sbatch_lines_gave() {
    assert_eq!(
        read_script("#PBS -l naccelerators=2 -v B\n#SBATCH --gres=tmp:1 --export=A"),
        "export=A,B gres=tmp:1,gpu:2"
    );
}

#[test]
fn bsub_options_are_shown_as_sbatch_translates_them() {
    assert_eq!(
        read_script("#BSUB -cwd /x -q a -W 1:30 -n 2,8 -M 4096 -m 'n1 n2' -x"),
        "chdir=/x exclusive mem-per-cpu=4096K nodelist=n1,n2 ntasks=8 partition=a time=1:30"
    );
}

#[test]
fn they_beat_sbatch_lines_and_lose_to_variables_and_the_command_line() {
    let sandbox = with_script("#PBS -q pbs -A pbs -N pbs\n#SBATCH -p own -A own -J own");
    assert_eq!(
        read(&sandbox, "SBATCH_ACCOUNT=env sbatch.open -J typed job.sh"),
        "account=env job-name=typed partition=pbs"
    );
}

#[test]
fn one_bsub_line_hides_every_pbs_line() {
    assert_eq!(read_script("#PBS -q a\n#BSUB -J b"), "job-name=b");
}

#[test]
fn they_are_found_after_commands_up_to_the_hundredth() {
    let after = |commands| read_script(&("true\n".repeat(commands) + "#PBS -q a"));
    assert_eq!(after(100), "partition=a");
    assert_eq!(after(101), "");
}

#[test]
fn ignore_pbs_turns_both_kinds_off_from_any_layer() {
    for lines in ["#PBS -q a", "#BSUB -q a"] {
        let sandbox = with_script(lines);
        assert_eq!(read(&sandbox, "sbatch.open --ignore-pbs job.sh"), "ignore-pbs");
        assert_eq!(read(&sandbox, "SBATCH_IGNORE_PBS=1 sbatch.open job.sh"), "ignore-pbs");
        assert_eq!(read_script(&format!("{lines}\n#SBATCH --ignore-pbs")), "ignore-pbs");
    }
}
