//! A running cluster, read from what `scontrol show` prints.

use std::collections::{BTreeMap, HashMap};

use crate::site::PartitionGpus;
use crate::slurm::values::{gres, time};
use crate::text::is_unprintable;

pub struct Cluster {
    pub name: String,
    pub has_database: bool,
    pub partitions: Vec<LivePartition>,
}

pub struct LivePartition {
    pub name: String,
    pub is_default: bool,
    /// In minutes.
    pub max_time: Option<u64>,
    /// It is hidden, closed, or not for everyone.
    pub is_restricted: bool,
    /// `None` if Slurm does not show every node, as with cloud nodes that are powered down.
    pub gpus: Option<Gpus>,
}

/// The most that any one node has.
#[derive(Clone, Default)]
pub struct Gpus {
    pub total: u64,
    pub by_type: BTreeMap<String, u64>,
    /// Some node has several types, or GPUs without one.
    defy_types: bool,
}

/// The fields of a partition that anyone can see and use.
const OPEN: [(&str, &str); 7] = [
    ("Hidden", "NO"),
    ("State", "UP"),
    ("RootOnly", "NO"),
    ("ReqResv", "NO"),
    ("AllowGroups", "ALL"),
    ("AllowAccounts", "ALL"),
    ("AllocNodes", "ALL"),
];

/// Whether `--clusters=NAME` would mean this cluster and no other.
pub fn can_be_named(name: &str) -> bool {
    !name.is_empty()
        && !name.eq_ignore_ascii_case("all")
        && !name.contains(|c: char| c == ',' || c.is_whitespace() || is_unprintable(c))
}

impl Cluster {
    pub fn read(config: &str, partitions: &str, nodes: &str) -> Option<Self> {
        let setting = |key: &str| {
            let mut pairs = config.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
        };
        let mut members: HashMap<&str, Vec<Option<Gpus>>> = HashMap::new();
        for (_, lines) in records(nodes, "NodeName=") {
            let line = |key| lines.iter().find_map(|line| line.trim().strip_prefix(key));
            let gpus = Gpus::of_node(line("Gres=").unwrap_or_default());
            for partition in line("Partitions=").unwrap_or_default().split(',') {
                members.entry(partition).or_default().push(gpus.clone());
            }
        }
        // No job can name a partition with a comma.
        let partitions = records(partitions, "PartitionName=")
            .into_iter()
            .filter(|(name, _)| !name.is_empty() && !name.contains(','))
            .map(|(name, lines)| {
                LivePartition::read(name, &lines, members.remove(name).unwrap_or_default())
            });
        Some(Self {
            name: setting("ClusterName").filter(|name| !name.is_empty())?.into(),
            has_database: setting("AccountingStorageType")
                .is_some_and(|plugin| plugin.ends_with("slurmdbd")),
            partitions: partitions.collect(),
        })
    }
}

impl LivePartition {
    fn read(name: &str, lines: &[&str], nodes: Vec<Option<Gpus>>) -> Self {
        let field = |key: &str| {
            let mut words = lines.iter().flat_map(|line| line.split_whitespace());
            words.find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
        };
        // An empty partition may be waiting for dynamic nodes of any kind.
        let shows_all = !nodes.is_empty()
            && field("TotalNodes").and_then(|count| count.parse().ok()) <= Some(nodes.len());
        let gpus = nodes.into_iter().try_fold(Gpus::default(), |most, node| Some(most.or(node?)));
        Self {
            name: name.into(),
            is_default: field("Default") == Some("YES"),
            max_time: field("MaxTime").and_then(|limit| time::minutes(limit.as_bytes())),
            is_restricted: OPEN.iter().any(|(key, open)| field(key).is_some_and(|is| is != *open)),
            gpus: gpus.filter(|_| shows_all),
        }
    }
}

impl Gpus {
    /// What a site file can say of them and never reject a good job. The checks take a table of types
    /// to be complete, and its largest count for all that a node has.
    pub fn for_site_file(&self) -> PartitionGpus {
        if self.defy_types {
            PartitionGpus::Untyped(self.total)
        } else {
            PartitionGpus::Typed(self.by_type.clone())
        }
    }

    /// From a list such as `gpu:a100:2(S:0),gpu:a100:2(S:1,3),shard:16`. `None` if it cannot be read.
    fn of_node(list: &str) -> Option<Self> {
        let outside_brackets: String = list.split(['(', ')']).step_by(2).collect();
        let mut node = Self::default();
        for entry in outside_brackets.split(',') {
            let fields: Vec<&str> =
                entry.split(':').filter(|field| !["", "no_consume"].contains(field)).collect();
            if fields.first() != Some(&"gpu") {
                continue;
            }
            let gpus = gres::gpus_in_list(fields.join(":").as_bytes());
            node.total = node.total.saturating_add(gpus.total()?);
            for (kind, count) in gpus.counts {
                node.defy_types |= kind.is_none();
                if let Some(kind) = kind {
                    let sum = node.by_type.entry(kind.to_string()).or_default();
                    *sum = sum.saturating_add(count);
                }
            }
        }
        node.defy_types |= node.by_type.len() > 1;
        Some(node)
    }

    fn or(mut self, other: Self) -> Self {
        self.total = self.total.max(other.total);
        self.defy_types |= other.defy_types;
        for (kind, count) in other.by_type {
            let most = self.by_type.entry(kind).or_default();
            *most = count.max(*most);
        }
        self
    }
}

/// Each record's first line, after `start`, and its other lines. A name has its line to itself, spaces and all.
fn records<'t>(text: &'t str, start: &str) -> Vec<(&'t str, Vec<&'t str>)> {
    let mut records: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in text.lines() {
        match (line.strip_prefix(start), records.last_mut()) {
            (Some(name), _) => records.push((name, Vec::new())),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => {}
        }
    }
    records
}
