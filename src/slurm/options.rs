//! The option table, and how a name or a letter is looked up in it.

use std::borrow::Cow;

use super::command::Command;

/// An option's long name, without its dashes.
pub type Name = Cow<'static, str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    None,
    Required,
    /// Counts only when attached: in `--nice 5`, the 5 is the script.
    Optional,
}

/// How an option's value reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flag,
    /// Prints something and exits.
    Info,
    Text,
    /// Items separated by commas.
    List,
    Time,
    Size,
    Count,
    /// A count that Slurm refuses unless it is above zero.
    Positive,
    Nodes,
    Gpus,
}

#[derive(Clone, Debug)]
pub struct OptionSpec {
    /// Empty for a letter that has no long name.
    pub long: Name,
    pub letter: Option<u8>,
    pub argument: Argument,
    pub kind: Kind,
    /// One bit for each release that has the option, oldest lowest.
    releases: u8,
    /// Whether the value carries into the next component of a heterogeneous job.
    pub kept: bool,
    same_as: Option<&'static str>,
    /// Weakest first.
    pub variables: &'static [&'static str],
}

include!(concat!(env!("OUT_DIR"), "/options.rs"));

impl OptionSpec {
    /// An option that a site's SPANK plugin adds.
    pub fn plugin(long: String, argument: Argument) -> Self {
        Self {
            long: long.into(),
            letter: None,
            argument,
            kind: if argument == Argument::None { Kind::Flag } else { Kind::Text },
            releases: u8::MAX,
            kept: false,
            same_as: None,
            variables: &[],
        }
    }

    /// The name that all of this option's spellings share.
    pub fn name(&self) -> Name {
        self.same_as.map_or_else(|| self.long.clone(), Name::Borrowed)
    }
}

pub enum Lookup<'t> {
    Found(&'t OptionSpec),
    Ambiguous(Vec<&'t OptionSpec>),
    Unknown,
}

/// The options of one command, or of one kind of directive.
#[derive(Clone, Copy)]
pub struct Table<'t> {
    built_in: &'static [OptionSpec],
    plugins: &'t [OptionSpec],
    /// The submitting commands give each alias a code of its own, so getopt takes `--clus` for ambiguous.
    aliases_compete: bool,
}

impl<'t> Table<'t> {
    /// `plugins` must be sorted by name. Only the submitting commands load them.
    pub fn of(command: Command, plugins: &'t [OptionSpec]) -> Self {
        let built_in: &[OptionSpec] = match command {
            Command::Sbatch => &SBATCH,
            Command::Srun => &SRUN,
            Command::Salloc => &SALLOC,
            Command::Squeue => &SQUEUE,
            Command::Sinfo => &SINFO,
            Command::Scancel => &SCANCEL,
            Command::Sacct => &SACCT,
            Command::Scontrol => &SCONTROL,
            Command::Sprio => &SPRIO,
            Command::Sshare => &SSHARE,
            Command::Sdiag => &SDIAG,
            Command::Sreport => &SREPORT,
            Command::Strigger => &STRIGGER,
            Command::Sstat => &SSTAT,
            Command::Sattach => &SATTACH,
            Command::Sbcast => &SBCAST,
            Command::Sacctmgr => &SACCTMGR,
        };
        if command.submits() {
            Self { built_in, plugins, aliases_compete: true }
        } else {
            Self::without_plugins(built_in)
        }
    }

    pub fn pbs() -> Self {
        Self::without_plugins(&PBS)
    }

    pub fn bsub() -> Self {
        Self::without_plugins(&BSUB)
    }

    fn without_plugins(built_in: &'static [OptionSpec]) -> Self {
        Self { built_in, plugins: &[], aliases_compete: false }
    }

    pub fn iter(self) -> impl Iterator<Item = &'t OptionSpec> {
        self.built_in.iter().chain(self.plugins)
    }

    pub fn by_letter(self, letter: u8) -> Option<&'t OptionSpec> {
        self.built_in.iter().find(|spec| spec.letter == Some(letter))
    }

    pub fn exactly(self, long: &[u8]) -> Option<&'t OptionSpec> {
        [self.built_in, self.plugins].into_iter().find_map(|specs| {
            let index = specs.binary_search_by(|spec| spec.long.as_bytes().cmp(long)).ok()?;
            specs.get(index).filter(|_| !long.is_empty())
        })
    }

    /// An exact name wins. Otherwise a prefix counts if some release finds it unique, the newest first.
    pub fn by_prefix(self, prefix: &[u8]) -> Lookup<'t> {
        if let Some(spec) = self.exactly(prefix) {
            return Lookup::Found(spec);
        }
        let candidates: Vec<_> = [self.built_in, self.plugins]
            .into_iter()
            .flat_map(|specs| {
                let first = specs.partition_point(|spec| spec.long.as_bytes() < prefix);
                specs.iter().skip(first).take_while(|spec| spec.long.as_bytes().starts_with(prefix))
            })
            .collect();
        if candidates.is_empty() || prefix.is_empty() {
            return Lookup::Unknown;
        }
        let unique = (0..u8::BITS).rev().find_map(|release| {
            let mut present = candidates.iter().filter(|spec| spec.releases & (1 << release) != 0);
            let first = *present.next()?;
            present
                .all(|other| !self.aliases_compete && other.name() == first.name())
                .then_some(first)
        });
        unique.map_or(Lookup::Ambiguous(candidates), Lookup::Found)
    }
}

/// The option of that exact name in sbatch, srun or salloc.
pub fn submitting<'t>(long: &str, plugins: &'t [OptionSpec]) -> Option<&'t OptionSpec> {
    Command::SUBMITTING
        .into_iter()
        .find_map(|command| Table::of(command, plugins).exactly(long.as_bytes()))
}
