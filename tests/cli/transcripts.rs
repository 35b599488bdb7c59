//! Every message in full. `support::transcript` describes the files.

use crate::support::{Sandbox, project_file, transcript};

macro_rules! transcripts {
    ($($name:ident,)*) => {$(
        #[test]
        fn $name() {
            let file = project_file(concat!("tests/cli/transcripts/", stringify!($name), ".md"));
            transcript::check(&file, &Sandbox::new(), "console");
        }
    )*};
}

transcripts! {
    dry_run,
}
