//! How `#SBATCH` lines are cut into words.

use super::read_script;

#[test]
fn quotes_of_either_kind_may_start_anywhere_and_are_removed() {
    assert_eq!(
        read_script(r#"#SBATCH -J a" b"' "c' "--comment=#1""#),
        r#"comment=#1 job-name=a b "c"#
    );
}

#[test]
fn a_backslash_makes_the_next_character_plain_even_in_single_quotes() {
    assert_eq!(
        read_script(r"#SBATCH -J 'it\'s' --comment=a\#b\\c"),
        r"comment=a#b\c job-name=it's"
    );
}

#[test]
fn a_backslash_protects_a_space_as_it_does_from_24_05() {
    assert_eq!(read_script(r"#SBATCH -J a\ b"), "job-name=a b");
}

#[test]
fn a_backslash_does_not_continue_a_line() {
    assert_eq!(read_script("#SBATCH -t5 \\\n  -p a"), "time=5");
}

#[test]
fn a_comment_may_start_in_the_middle_of_a_word() {
    assert_eq!(read_script("#SBATCH -p a#b -H\n#SBATCH -t5 # it's -O"), "partition=a time=5");
}

#[test]
fn nothing_is_expanded() {
    assert_eq!(read_script("#SBATCH -o ~/$USER/`id`*"), "output=~/$USER/`id`*");
}

#[test]
fn a_value_may_stand_on_the_next_line() {
    assert_eq!(read_script("#SBATCH -p\n\n#SBATCH a -J\n#SBATCH -H"), "job-name=-H partition=a");
}

#[test]
fn an_empty_word_drops_the_rest_of_its_line() {
    assert_eq!(
        read_script("#SBATCH --comment=\"\" -t5 \"\" -H\n#SBATCH -O"),
        "comment= overcommit time=5"
    );
}

#[test]
fn the_marker_must_be_in_the_first_column_and_needs_no_space() {
    let lines = " #SBATCH -H\n##SBATCH -H\n# SBATCH -H\n#sbatch -H\n#SBATCH-pa\n#SLURM\t-t5";
    assert_eq!(read_script(lines), "partition=a time=5");
}

#[test]
fn the_first_command_ends_them_but_blanks_and_comments_do_not() {
    assert_eq!(read_script("\n \t\n  # note\n#SBATCH -t5\nset -e\n#SBATCH -p a"), "time=5");
}

#[test]
fn wrap_help_and_the_like_do_nothing_there() {
    assert_eq!(read_script("#SBATCH --wrap=true --help -V -v -t5"), "time=5");
}

#[test]
fn what_sbatch_will_refuse_is_read_as_far_as_it_goes() {
    assert_eq!(
        read_script("#SBATCH -t5 stray -H\r\n#SBATCH -J 'open"),
        "hold job-name=open time=5"
    );
}
