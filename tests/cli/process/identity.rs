//! User and group names come from `id`, and only when a rule needs them.

#[test]
fn id_is_asked_only_when_needed_and_only_an_answer_counts() {
    super::check_transcript("identity");
}
