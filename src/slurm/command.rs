//! The Slurm commands that can be wrapped.

use super::option_name::Opt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Sbatch,
    Srun,
    Salloc,
    Squeue,
    Sinfo,
    Scancel,
    Sacct,
    Scontrol,
    Sprio,
    Sshare,
    Sdiag,
    Sreport,
    Strigger,
    Sstat,
    Sattach,
    Sbcast,
    Sacctmgr,
}

use Command::*;

impl Command {
    pub const ALL: [Self; 17] = [
        Sbatch, Srun, Salloc, Squeue, Sinfo, Scancel, Sacct, Scontrol, Sprio, Sshare, Sdiag,
        Sreport, Strigger, Sstat, Sattach, Sbcast, Sacctmgr,
    ];
    pub const SUBMITTING: [Self; 3] = [Sbatch, Srun, Salloc];

    pub fn name(self) -> &'static str {
        match self {
            Sbatch => "sbatch",
            Srun => "srun",
            Salloc => "salloc",
            Squeue => "squeue",
            Sinfo => "sinfo",
            Scancel => "scancel",
            Sacct => "sacct",
            Scontrol => "scontrol",
            Sprio => "sprio",
            Sshare => "sshare",
            Sdiag => "sdiag",
            Sreport => "sreport",
            Strigger => "strigger",
            Sstat => "sstat",
            Sattach => "sattach",
            Sbcast => "sbcast",
            Sacctmgr => "sacctmgr",
        }
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|command| command.name().as_bytes() == name)
    }

    pub fn submits(self) -> bool {
        Self::SUBMITTING.contains(&self)
    }

    /// Whether options also count after a plain word, as long as POSIXLY_CORRECT is unset.
    pub fn permutes(self) -> bool {
        !self.submits() && self != Sattach
    }

    /// The long option that chooses a cluster, if the command has one.
    pub fn cluster_option(self) -> Option<Opt> {
        match self {
            Sstat | Sattach | Sbcast | Sacctmgr => None,
            Sreport => Some(Opt::Cluster),
            _ => Some(Opt::Clusters),
        }
    }
}
