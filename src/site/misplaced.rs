//! Finds what is legal TOML in the wrong place, which would silently leave a profile without its route or rules.

use toml::de::DeValue;

use super::Site;
use super::profile::Profile;
use super::reader::{Mistake, Node, Reader, items};
use crate::text::{misspelt, shown};

/// Each is compared with all the others.
const MOST_NAMES_COMPARED: usize = 200;

/// A `cluster` line below the header of a sub-table belongs to that table. Queries would then reach the local cluster.
pub fn route_keys(layer: &Node<'_>, profile: &Profile, reader: &mut Reader) {
    let lacking: &[&str] = match profile {
        Profile { cluster: None, .. } => &["cluster", "clusters", "slurm-conf"],
        Profile { slurm_conf: None, .. } => &["slurm-conf"],
        Profile { routes_both_ways: false, .. } => &["route"],
        _ => return,
    };
    let sub_tables = ["defaults", "partitions", "rules"]
        .into_iter()
        .filter_map(|key| layer.get_ref().get(key))
        .flat_map(items);
    let partitions = layer
        .get_ref()
        .get("partitions")
        .and_then(|node| node.get_ref().as_table())
        .into_iter()
        .flat_map(|table| table.values());
    for (key, value) in
        sub_tables.chain(partitions).filter_map(|node| node.get_ref().as_table()).flatten()
    {
        let name: &str = key.get_ref();
        // A plugin's option may be called route too.
        let could_route = |text: &str| name != "route" || text == "both";
        if lacking.contains(&name) && value.get_ref().as_str().is_some_and(could_route) {
            let message = format!("here {name} is part of another table, and routes nothing");
            reader.mistake(
                key.span(),
                message,
                "move it up, to just below the header [profiles.NAME]",
            );
        }
    }
}

impl Site<'_> {
    /// A typo in `[[profiles.NAME.rules]]` makes a new profile.
    pub(super) fn accidental_profiles(&self) -> Vec<Mistake> {
        let has_own_keys = |node: &Node<'_>| {
            let is_header = |(key, value): (_, &Node<'_>)| {
                matches!(
                    (key, value.get_ref()),
                    ("rules", DeValue::Array(_)) | (_, DeValue::Table(_))
                )
            };
            node.get_ref().as_table().is_none_or(|table| {
                table.is_empty()
                    || !table
                        .iter()
                        .map(|(key, value)| (key.get_ref().as_ref(), value))
                        .all(is_header)
            })
        };
        let profiles = self.profile_nodes().into_iter().flatten().take(MOST_NAMES_COMPARED);
        let (declared, implied): (Vec<_>, Vec<_>) =
            profiles.partition(|(_, node)| has_own_keys(node));
        let doubt = |(name, _): (&toml::Spanned<toml::de::DeString<'_>>, _)| {
            let meant = misspelt(name.get_ref(), declared.iter().map(|(name, _)| name.get_ref()))?;
            let help =
                format!("write {}, or give this profile a description", shown(meant.as_ref()));
            Some(Mistake {
                span: name.span(),
                message: format!(
                    "this makes a profile of its own, {}",
                    shown(name.get_ref().as_ref())
                ),
                help,
            })
        };
        implied.into_iter().filter_map(doubt).collect()
    }
}
