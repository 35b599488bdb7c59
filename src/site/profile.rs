//! A profile's name and route, which is all that a query or the choice of a profile needs.

use bstr::ByteSlice;
use wildmatch::WildMatch;

use super::reader::{Node, Reader};
use super::{Site, misplaced};
use crate::environment::NO_PROFILE;
use crate::failure::{Failure, Status};
use crate::slurm::command::Command;
use crate::text::{is_unprintable, listed, nearest, shown};

pub(super) const KEYS: [&str; 12] = [
    "extends",
    "cluster",
    "slurm-conf",
    "route",
    "hosts",
    "description",
    "help",
    "enforce",
    "require-gpu",
    "defaults",
    "partitions",
    "rules",
];

/// Every profile reads its whole chain, so a limit keeps the work linear.
const MOST_ANCESTORS: usize = 16;

/// A key that is like no known one may have been meant for the route too.
pub(super) fn bears_on_route(key: Option<&str>) -> bool {
    matches!(key, None | Some("extends" | "cluster" | "slurm-conf" | "route" | "hosts"))
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub name: String,
    pub cluster: Option<String>,
    pub slurm_conf: Option<String>,
    /// `route = "both"`: commands get `--clusters` as well as SLURM_CONF.
    pub routes_both_ways: bool,
    pub hosts: Vec<String>,
}

impl Profile {
    pub fn is_of_cluster(&self, name: &[u8]) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Whether the route has `--clusters` even if the user names no cluster.
    pub fn adds_cluster_option(&self) -> bool {
        self.slurm_conf.is_none() || self.routes_both_ways
    }

    /// Whether the command can reach the profile's cluster.
    pub fn serves(&self, command: Command) -> bool {
        command.cluster_option().is_some() || self.cluster.is_none() || self.slurm_conf.is_some()
    }

    pub fn is_for_host(&self, host: &[u8]) -> bool {
        let full = host.to_str_lossy();
        let short = full.split('.').next().unwrap_or_default();
        let patterns = self.hosts.iter().map(|pattern| WildMatch::new(&pattern.to_lowercase()));
        patterns.into_iter().any(|pattern| {
            pattern.matches(&short.to_lowercase()) || pattern.matches(&full.to_lowercase())
        })
    }
}

impl<'f> Site<'f> {
    /// Fails if there is no such profile, or its route is in doubt.
    pub fn profile(&self, name: &[u8]) -> Result<Profile, Failure> {
        let mut reader = Reader::default();
        let Some(profile) =
            name.to_str().ok().and_then(|name| self.read_profile(name, &mut reader))
        else {
            let help = match listed(self.profile_names()) {
                names if names.is_empty() => "it has no profiles".into(),
                names => format!("its profiles are {names}"),
            };
            return Err(Failure::new(
                Status::SiteFile,
                format!("{} has no profile \"{}\"", self.file.name(), shown(name)),
            )
            .with_help(help));
        };
        self.file.unless_mistaken(reader).map(|()| profile)
    }

    /// The first that passes the test. Mistakes in the others do not matter.
    pub fn first_profile(
        &self,
        test: impl Fn(&Profile) -> bool,
    ) -> Result<Option<Profile>, Failure> {
        let passes = |name: &&str| {
            self.read_profile(name, &mut Reader::default()).is_some_and(|profile| test(&profile))
        };
        self.profile_names().find(passes).map(|name| self.profile(name.as_bytes())).transpose()
    }

    /// A failed `init >FILE` leaves an empty file, which must not pass for a site with no policy.
    pub fn require_profiles(&self) -> Result<(), Failure> {
        let failure = || {
            Failure::new(Status::SiteFile, format!("{} has no profiles", self.file.name()))
                .with_help("`slurmwrap init` prints a site file")
        };
        self.profile_names().next().map(drop).ok_or_else(failure)
    }

    pub fn profiles(&self) -> Result<Vec<Profile>, Failure> {
        self.profile_names().map(|name| self.profile(name.as_bytes())).collect()
    }

    pub(super) fn read_profile(&self, name: &str, reader: &mut Reader) -> Option<Profile> {
        let (key, _) = self.profile_nodes()?.get_key_value(name)?;
        if name.is_empty()
            || name == NO_PROFILE
            || name.contains(|c: char| c == '/' || is_unprintable(c))
        {
            let help = "it ends the name of a link, and \"none\" means no profile";
            reader.mistake(
                key.span(),
                format!("\"{}\" cannot be the name of a profile", shown(name)),
                help,
            );
        }
        let mut profile = Profile { name: name.into(), ..Profile::default() };
        let lineage = self.lineage(name, reader);
        for layer in lineage.iter().rev() {
            let (mut own_conf, mut other_cluster) = (false, None);
            profile.hosts.clear();
            for (key, node) in reader.some_keys(layer, &KEYS, bears_on_route) {
                match key {
                    "cluster" => {
                        let cluster = cluster_name(node, reader);
                        let differs = profile.cluster.is_some()
                            && !profile
                                .is_of_cluster(cluster.as_deref().unwrap_or_default().as_bytes());
                        other_cluster = differs.then_some(node);
                        profile.cluster = cluster;
                    }
                    "slurm-conf" => {
                        (own_conf, profile.slurm_conf) = (true, reader.absolute_path(node))
                    }
                    "route" => {
                        profile.routes_both_ways = reader.choice(node, &[("both", ())]).is_some()
                    }
                    "hosts" => profile.hosts = reader.texts(node),
                    _ => {}
                }
            }
            if let Some(node) = other_cluster.filter(|_| !own_conf && profile.slurm_conf.is_some())
            {
                reader.mistake(
                    node.span(),
                    "the inherited slurm-conf is another cluster's",
                    "give this profile a slurm-conf of its own",
                );
            }
        }
        lineage.iter().for_each(|layer| misplaced::route_keys(layer, &profile, reader));
        if profile.slurm_conf.is_some() && profile.cluster.is_none() && reader.mistakes.is_empty() {
            reader.mistake(
                key.span(),
                "slurm-conf needs the cluster's name beside it",
                "add cluster = \"NAME\", as ClusterName has it in that file",
            );
        }
        if profile.routes_both_ways && profile.cluster.is_none() && reader.mistakes.is_empty() {
            reader.mistake(
                key.span(),
                "route = \"both\" needs the cluster's name beside it",
                "add cluster = \"NAME\"",
            );
        }
        Some(profile)
    }

    /// The profile's table, then that of the one it extends, and so on.
    pub(super) fn lineage(&self, name: &str, reader: &mut Reader) -> Vec<&Node<'f>> {
        let node_of = |name: &str| self.profile_nodes()?.get(name);
        let mut lineage: Vec<&Node<'f>> = node_of(name).into_iter().collect();
        while let Some(extends) = lineage.last().and_then(|node| node.get_ref().get("extends")) {
            let Some(parent) = reader.text(extends) else { break };
            let (message, help) = match node_of(&parent) {
                None => {
                    let meant = reader
                        .mistakes
                        .is_empty()
                        .then(|| nearest(&parent, self.profile_names().take(100)))
                        .flatten();
                    (
                        format!("there is no profile \"{}\"", shown(parent)),
                        meant
                            .map(|name| format!("the nearest is {}", shown(name)))
                            .unwrap_or_default(),
                    )
                }
                Some(node) if lineage.iter().any(|seen| std::ptr::eq(*seen, node)) => (
                    "the profiles extend each other in a circle".into(),
                    "remove one extends".into(),
                ),
                Some(_) if lineage.len() > MOST_ANCESTORS => (
                    format!("a profile can have at most {MOST_ANCESTORS} ancestors"),
                    String::new(),
                ),
                Some(node) => {
                    lineage.push(node);
                    continue;
                }
            };
            reader.mistake(extends.span(), message, help);
            break;
        }
        lineage
    }
}

fn cluster_name(node: &Node<'_>, reader: &mut Reader) -> Option<String> {
    let name = reader.text(node)?;
    if name.is_empty()
        || name.eq_ignore_ascii_case("all")
        || name.contains(|c: char| c == ',' || c.is_whitespace() || is_unprintable(c))
    {
        return reader.refuse(
            node,
            format!("\"{}\" is not the name of one cluster", shown(name)),
            "give each cluster a profile of its own",
        );
    }
    Some(name)
}
