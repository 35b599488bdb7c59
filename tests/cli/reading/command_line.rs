//! The command line of sbatch, srun and salloc.

use super::{read, read_line, with_script};

#[test]
fn a_value_may_be_attached_or_be_the_next_word() {
    for words in ["--partition=a", "--partition a", "-pa", "-p a"] {
        assert_eq!(read_line(&format!("sbatch.open {words} job.sh")), "partition=a");
    }
    assert_eq!(read_line("sbatch.open -p=a -J -H job.sh"), "job-name=-H partition==a");
}

#[test]
fn a_unique_prefix_stands_for_the_name() {
    assert_eq!(
        read_line("sbatch.open --part a --gpus-per-n=2 job.sh"),
        "gpus-per-node=2 partition=a"
    );
}

#[test]
fn an_exact_name_beats_a_longer_one() {
    assert_eq!(read_line("sbatch.open --mem=1G --extra=x job.sh"), "extra=x mem=1G");
}

#[test]
fn a_prefix_counts_if_any_release_finds_it_unique() {
    // The first is unique only in 22.05, and the second only from 23.02.
    assert_eq!(
        read_line("sbatch.open --ext=2 --tres-p=cpu=2 job.sh"),
        "extra-node-info=2 tres-per-task=cpu=2"
    );
}

#[test]
fn an_ambiguous_prefix_sets_nothing() {
    assert_eq!(read_line("sbatch.open --gre=gpu:1 --clust=a -H job.sh"), "hold");
}

#[test]
fn an_alias_sets_the_option_it_stands_for() {
    assert_eq!(
        read_line("srun.open --ntasks-per-node=1 --tasks-per-node=2 --cpu_bind=none true"),
        "cpu-bind=none ntasks-per-node=2"
    );
}

#[test]
fn letters_cluster_until_one_takes_a_value() {
    assert_eq!(read_line("sbatch.open -HOpH job.sh"), "hold overcommit partition=H");
    assert_eq!(read_line("sbatch.open -Hp a job.sh"), "hold partition=a");
}

#[test]
fn a_letter_means_what_it_means_to_that_command() {
    assert_eq!(read_line("sbatch.open -W job.sh"), "wait");
    assert_eq!(read_line("srun.open -W 5 -K true"), "kill-on-bad-exit wait=5");
    assert_eq!(read_line("salloc.open -K true"), "kill-command");
}

#[test]
fn an_optional_value_must_be_attached() {
    assert_eq!(read_line("srun.open --nice=5 -koff true"), "nice=5 no-kill=off");
    assert_eq!(read_line("srun.open --exclusive user -p a"), "exclusive");
}

#[test]
fn a_repeat_replaces_the_earlier_value() {
    assert_eq!(
        read_line("sbatch.open --gres=gpu:1 -pa --gres=tmp:1 -pb job.sh"),
        "gres=tmp:1 partition=b"
    );
}

#[test]
fn the_options_end_at_the_first_plain_word() {
    for command in ["sbatch", "srun", "salloc"] {
        assert_eq!(read_line(&format!("{command}.open -t5 job.sh -p a")), "time=5");
    }
}

#[test]
fn two_dashes_end_the_options() {
    let sandbox = with_script("");
    sandbox.write("-H", "#!/bin/sh\n#SBATCH -p a\n");
    assert_eq!(read(&sandbox, "sbatch.open -t5 -- -H"), "partition=a time=5");
}

#[test]
fn an_unknown_option_takes_the_next_word_unless_that_is_an_option_or_the_script() {
    let sandbox = with_script("#SBATCH -t5");
    for words in ["--odd=1 -H", "--odd value -H", "--odd -H", "-H --odd"] {
        assert_eq!(
            read(&sandbox, &format!("sbatch.open {words} job.sh")),
            "hold time=5",
            "{words}"
        );
    }
}

#[test]
fn an_unknown_option_does_not_take_sruns_program() {
    assert_eq!(read_line("srun.open --odd value -H true"), "hold");
    assert_eq!(read_line("srun.open --odd true -H"), "");
}

#[test]
fn the_sites_extra_options_have_the_arity_it_declares() {
    assert_eq!(
        read_line("srun.open --container-image true --container-wr --trace app -H"),
        "container-image=true container-writable trace"
    );
}

#[test]
fn with_wrap_neither_its_text_nor_stdin_is_read() {
    let line = "echo '#SBATCH -p a' | sbatch.open --wrap='#SBATCH -t5'";
    assert_eq!(read_line(line), "wrap=#SBATCH -t5");
}

#[test]
fn every_word_reaches_slurm_as_typed() {
    let printed =
        with_script("").stdout("sbatch.far --odd 'a  b' -Hpa --part= -- job.sh : --dry-run");
    assert_eq!(printed, "--clusters=far --odd a  b -Hpa --part= -- job.sh : --dry-run");
}
