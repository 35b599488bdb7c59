//! The built-in findings.

use super::Severity;

macro_rules! ids {
    ($($variant:ident $name:literal $severity:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Id { $($variant,)* }

        impl Id {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Self::$variant => Severity::$severity,)* }
            }
        }
    };
}

ids! {
    GpuRequired "gpu-required" Error,
    UnknownGpuType "unknown-gpu-type" Error,
    GpuTypePartition "gpu-type-partition" Error,
    GpuCount "gpu-count" Error,
    TimeLimit "time-limit" Error,
    ClusterConflict "cluster-conflict" Error,
    InsideOtherJob "inside-other-job" Error,
    ClusterOverridden "cluster-overridden" Warning,
    EnvironmentDropped "environment-dropped" Warning,
    JobIdSuffix "job-id-suffix" Warning,
    DryRunIgnored "dry-run-ignored" Warning,
}

impl Id {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|id| id.name() == name)
    }

    /// These keep a command from the wrong cluster, so no rule and no `enforce = false` softens them.
    pub fn guards_the_route(self) -> bool {
        matches!(self, Self::ClusterConflict | Self::InsideOtherJob)
    }
}
