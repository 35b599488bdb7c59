//! The query commands, which also take options after plain words.

use super::with_script;

#[test]
fn a_cluster_after_a_plain_word_is_the_users_choice() {
    let sandbox = with_script("");
    assert_eq!(sandbox.added("scontrol.far show job"), "--clusters=far");
    assert_eq!(sandbox.added("scontrol.far show job -M other"), "");
    assert_eq!(sandbox.added("scancel.far 5 --clus=other"), "");
}

#[test]
fn under_posixly_correct_the_first_plain_word_ends_the_options() {
    assert_eq!(with_script("").added("POSIXLY_CORRECT= scancel.far 5 -M other"), "--clusters=far");
}

#[test]
fn what_is_a_value_or_follows_two_dashes_is_no_option() {
    let sandbox = with_script("");
    for line in ["squeue.far -o -M", "squeue.far -hoM", "scancel.far -- -Mother", "sacct.far -r -M"]
    {
        assert_eq!(sandbox.added(line), "--clusters=far", "{line}");
    }
}

#[test]
fn a_cluster_is_found_among_clustered_letters() {
    let sandbox = with_script("");
    assert_eq!(sandbox.added("squeue.far -hlM other"), "");
    assert_eq!(sandbox.added("sacct.far -pM other"), "");
}
