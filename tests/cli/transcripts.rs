//! Every message in full, and every command that the docs show. `support::transcript` describes the files.

use crate::support::{Sandbox, project_file, transcript};

macro_rules! transcripts {
    ($($name:ident: $file:literal,)*) => {$(
        #[test]
        fn $name() {
            transcript::check(&project_file($file), &Sandbox::new(), "console");
        }
    )*};
}

transcripts! {
    dry_runs: "tests/cli/transcripts/dry_run.md",
    example_sites: "tests/cli/transcripts/example_sites.md",
    links: "tests/cli/transcripts/links.md",
    rejections: "tests/cli/transcripts/rejections.md",
    site_file_mistakes: "tests/cli/transcripts/site_file_mistakes.md",
    the_site_files_page: "docs/site-file.md",
}
