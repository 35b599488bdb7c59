//! The names of Slurm's options, as a type. `build.rs` lists them from `options.tsv`.

use std::cmp::Ordering;
use std::fmt;

macro_rules! option_names {
    ($($variant:ident $name:literal,)*) => {
        /// An option, by the long name that all of its spellings share: `-c` is `Opt::CpusPerTask`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Opt {
            $($variant,)*
            /// An option that the code never needs to name, such as a SPANK plugin's.
            Other(&'static str),
        }

        impl Opt {
            /// The long name, without its dashes.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/option_names.rs"));

impl fmt::Display for Opt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// By name, so that a plugin's options are listed among Slurm's own.
impl Ord for Opt {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Opt {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
