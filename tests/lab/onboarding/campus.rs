//! On the cluster that has QOS, accounts, features and licenses.

use crate::frontend::Frontend;
use crate::support::{project_file, transcript};

#[test]
fn each_name_that_the_cluster_lacks_is_a_difference_for_any_user() {
    let file = project_file("tests/lab/onboarding/unknown_names.md");
    transcript::check(&file, &Frontend::new(), "console lab");
    transcript::check(&file, &Frontend::new().as_ordinary_user(), "console lab");
}

#[test]
fn an_ordinary_user_gets_the_file_that_root_gets_and_it_has_no_difference() {
    let as_root = Frontend::new().stdout("slurmwrap init --clusters=campus");
    let frontend = Frontend::new().as_ordinary_user();
    let init = "slurmwrap init --clusters=campus --output=$SLURMWRAP_CONFIG; cat $SLURMWRAP_CONFIG";
    assert_eq!(frontend.stdout(init), as_root);
    assert!(frontend.stdout("slurmwrap check --live").ends_with("campus: 0 differences"));
}
