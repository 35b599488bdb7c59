//! Transcripts in which a few words depend on the release or on the lab.

use std::fs;

use crate::frontend::{Frontend, release};
use crate::support::{project_file, transcript};

/// Runs the page's `console lab` blocks. Each pair is a text of the page, and what is expected here in its
/// place. A `release` line on the page says 24.11, and stands for the lab's release.
pub fn check(page: &str, frontend: &Frontend, differences: &[(&str, &str)]) {
    let own = format!("\nrelease = \"{}\"\n", release());
    let differences = [differences, &[("\nrelease = \"24.11\"\n", &own)]].concat();
    let page = project_file(page);
    let text = fs::read_to_string(&page).unwrap();
    let expected = differences.iter().fold(text, |text, (shown, here)| text.replace(shown, here));
    let copy = frontend.write("/page.md", &expected);
    transcript::check(&copy, frontend, "console lab");

    // SNAPSHOTS=overwrite has changed the copy.
    let printed = fs::read_to_string(copy).unwrap();
    if printed != expected {
        let text =
            differences.iter().fold(printed, |text, (shown, here)| text.replace(here, shown));
        fs::write(page, text).unwrap();
    }
}
