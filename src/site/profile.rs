//! A profile's name and route, which is all that a query or the choice of a profile needs.

use bstr::ByteSlice;
use toml::de::DeTable;
use wildmatch::WildMatch;

use super::keys::{ProfileKey, RouteKey};
use super::reader::{Node, Reader};
use super::{inheritance, misplaced};
use crate::environment::NO_PROFILE;
use crate::slurm::command::Command;
use crate::text::{is_unprintable, shown};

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
    pub fn can_route(&self, command: Command) -> bool {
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

/// The profile as far as it can be read, to see whether a call should choose it. Its rules are not looked at.
pub fn read_unchecked(profiles: &DeTable<'_>, name: &str) -> Profile {
    let reader = &mut Reader::default();
    merged(name, &inheritance::tables_of(profiles, name, reader), reader)
}

/// `None` if there is no such profile.
pub fn read(profiles: &DeTable<'_>, name: &str, reader: &mut Reader) -> Option<Profile> {
    let (key, _) = profiles.get_key_value(name)?;
    if name.is_empty()
        || name == NO_PROFILE
        || name.contains(|c: char| c == '/' || is_unprintable(c))
    {
        let help = "the name becomes the suffix of a link, and \"none\" means no profile";
        reader.mistake(
            key.span(),
            format!("\"{}\" cannot be the name of a profile", shown(name)),
            help,
        );
    }
    let tables = inheritance::tables_of(profiles, name, reader);
    let profile = merged(name, &tables, reader);
    let missing: &[RouteKey] = match profile {
        Profile { cluster: None, .. } => &[RouteKey::Cluster, RouteKey::SlurmConf],
        Profile { slurm_conf: None, .. } => &[RouteKey::SlurmConf],
        Profile { routes_both_ways: false, .. } => &[RouteKey::Route],
        _ => &[],
    };
    tables.iter().for_each(|table| misplaced::route_keys(table, missing, reader));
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

/// `tables` starts with the profile's own, which wins.
fn merged(name: &str, tables: &[&Node<'_>], reader: &mut Reader) -> Profile {
    let mut profile = Profile { name: name.into(), ..Profile::default() };
    tables.iter().rev().for_each(|table| read_route(table, &mut profile, reader));
    profile
}

/// Puts the keys of one table over what `profile` has inherited.
fn read_route(table: &Node<'_>, profile: &mut Profile, reader: &mut Reader) {
    let (mut has_own_conf, mut changed_cluster) = (false, None);
    // Hosts are not inherited.
    profile.hosts.clear();
    // A word that resembles no key may have been meant for the route, so it is a mistake here.
    for (key, node) in reader.some_keys(table, |key| !matches!(key, Some(ProfileKey::Policy(_)))) {
        let ProfileKey::Route(key) = key else { continue };
        match key {
            // The caller has followed it.
            RouteKey::Extends => {}
            RouteKey::Cluster => {
                let cluster = cluster_name(node, reader);
                let differs = profile.cluster.is_some()
                    && !profile.is_of_cluster(cluster.as_deref().unwrap_or_default().as_bytes());
                changed_cluster = differs.then_some(node);
                profile.cluster = cluster;
            }
            RouteKey::SlurmConf => {
                has_own_conf = true;
                profile.slurm_conf = reader.absolute_path(node);
            }
            RouteKey::Route => {
                profile.routes_both_ways = reader.choice(node, &[("both", ())]).is_some()
            }
            RouteKey::Hosts => profile.hosts = reader.texts(node),
        }
    }
    if let Some(node) = changed_cluster.filter(|_| !has_own_conf && profile.slurm_conf.is_some()) {
        reader.mistake(
            node.span(),
            "the inherited slurm-conf is another cluster's",
            "give this profile a slurm-conf of its own",
        );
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
