//! The formats in which `scontrol show` prints.

/// The values of a key in `show config`. That of sacctmgr has slurm.conf's and then slurmdbd.conf's.
pub fn config_values<'c>(config: &'c str, key: &str) -> impl Iterator<Item = &'c str> {
    let pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

pub fn is_private(config: &str, what: &str) -> bool {
    config_values(config, "PrivateData").flat_map(|list| list.split(',')).any(|item| item == what)
}

/// What is printed about one node or partition.
pub struct Record<'t> {
    /// The rest of its first line. A partition's name has that line to itself, spaces and all.
    pub heading: &'t str,
    lines: Vec<&'t str>,
}

/// A record starts at each line that starts with `start`.
pub fn records<'t>(text: &'t str, start: &str) -> Vec<Record<'t>> {
    let mut records: Vec<Record<'t>> = Vec::new();
    for line in text.lines() {
        match (line.strip_prefix(start), records.last_mut()) {
            (Some(heading), _) => records.push(Record { heading, lines: Vec::new() }),
            (None, Some(record)) => record.lines.push(line),
            (None, None) => {}
        }
    }
    records
}

impl<'t> Record<'t> {
    /// The value of a `Key=value` that shares its line with others.
    pub fn field(&self, key: &str) -> Option<&'t str> {
        let mut words = self.lines.iter().flat_map(|line| line.split_whitespace());
        words.find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// The value of a `Key=value` that has a line to itself, so that the same text in a comment does not count.
    pub fn line(&self, key: &str) -> &'t str {
        let mut lines = self.lines.iter().map(|line| line.trim());
        lines.find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap_or_default()
    }
}
