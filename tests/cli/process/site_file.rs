//! Which site file is read. The place under /etc is tested on the lab, where it can be written.

use std::path::Path;

#[test]
fn the_first_place_that_has_a_file_decides() {
    if Path::new("/etc/slurmwrap/wrappers.toml").exists() {
        return eprintln!("NOT RUN: this machine's own site file would come first");
    }
    super::check_transcript("site_file");
}
