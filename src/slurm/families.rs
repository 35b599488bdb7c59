//! Options that Slurm refuses together, or of which one silently undoes another. `options.tsv` lists them.

use super::option_name::Opt;
use super::values::gres;

macro_rules! families {
    ($($family:ident: $($member:path),*;)*) => {
        /// Options that ask for the same thing in different ways.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family { $($family,)* }

        impl Family {
            const ALL: &[Self] = &[$(Self::$family,)*];

            /// The options that belong to it whatever their value.
            pub fn members(self) -> &'static [Opt] {
                match self { $(Self::$family => &[$($member),*],)* }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/families.rs"));

impl Family {
    /// `--tres-per-task` joins a family by what its value names.
    pub fn includes(self, name: Opt, value: &[u8]) -> bool {
        match (name, self) {
            (Opt::TresPerTask, Self::Gpu) => gres::gpus_in_list(value).is_requested(),
            (Opt::TresPerTask, Self::Cpu) => gres::cpus_in_list(value).is_some(),
            _ => self.members().contains(&name),
        }
    }
}

/// Each option comes with its value. An option is its own rival.
pub fn are_rivals(one: (Opt, &[u8]), other: (Opt, &[u8])) -> bool {
    let ((name, value), (other_name, other_value)) = (one, other);
    let has_both =
        |family: &Family| family.includes(name, value) && family.includes(other_name, other_value);
    name == other_name
        || RIVALS.contains(&(name, other_name))
        || RIVALS.contains(&(other_name, name))
        || Family::ALL.iter().any(has_both)
}
