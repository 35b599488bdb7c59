//! `with`, `shell-init` and `completions`, as far as bash and sh can show. The lab has the other shells.

mod start_up_lines;
mod with;

use crate::support::{Sandbox, project_file, transcript};

#[test]
fn every_message_reads_as_written() {
    transcript::check(&project_file("tests/cli/shells/messages.md"), &Sandbox::new(), "console");
}
