//! wrappers.toml: parsed as a whole, validated one profile at a time, so that a mistake stops only its own profile.

mod cases;
mod defaults;
mod facts;
mod file;
mod misplaced;
mod partitions;
mod policy;
mod profile;
mod reader;
mod rules;
mod syntax;
mod unit;
mod unnamed_partition;
mod wording;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use toml::de::{DeTable, DeValue};

pub use cases::SiteTest;
pub use defaults::DefaultOption;
pub use facts::{Amount, Fact};
pub use file::{EXAMPLE, SiteFile};
pub use partitions::{Partition, PartitionGpus};
pub use policy::Policy;
pub use profile::Profile;
pub use rules::{Condition, Pattern, Predicate, Rule};
pub use unit::Unit;

use crate::failure::Failure;
use crate::slurm::options::{self, Argument, Installation, OptionSpec};
use crate::slurm::release::Release;
use crate::text::shown;
use reader::{Node, Reader};

const VERSION: u64 = 1;
/// Each profile has its own copy of what it inherits, so all of them together could be far larger than the file.
const MOST_RULES_KEPT: usize = 50_000;

pub struct Site<'f> {
    pub file: &'f SiteFile,
    pub bin_dir: Option<String>,
    pub slurm: Installation,
    root: Node<'f>,
    policies: RefCell<KeptPolicies>,
}

#[derive(Default)]
struct KeptPolicies {
    by_profile: BTreeMap<String, Rc<Policy>>,
    rules: usize,
}

impl<'f> Site<'f> {
    /// Fails for a mistake outside the profiles and the tests.
    pub fn parse(file: &'f SiteFile) -> Result<Self, Failure> {
        let root = DeTable::parse(&file.text)
            .map_err(|error| file.failure(vec![syntax::explain(&error, &file.text)]))?;
        let root = Node::new(root.span(), DeValue::Table(root.into_inner()));
        let mut reader = Reader::default();
        let (mut bin_dir, mut slurm) = (None, Installation::default());
        for (key, node) in reader.some_keys(&root, &cases::TOP_KEYS, |key| key != Some("tests")) {
            match key {
                "version" => check_version(node, &mut reader),
                "profiles" => drop(reader.table(node)),
                _ => {
                    for (key, node) in reader.keys(node, &["bin-dir", "release", "extra-options"]) {
                        match key {
                            "bin-dir" => bin_dir = reader.absolute_path(node),
                            "release" => slurm.release = read_release(node, &mut reader),
                            _ => slurm.plugins = read_plugins(node, &mut reader),
                        }
                    }
                }
            }
        }
        file.unless_mistaken(reader)?;
        Ok(Self { file, bin_dir, slurm, root, policies: RefCell::default() })
    }

    /// As `policy`, but read only once, however many tests or scripts are held against it.
    pub fn cached_policy(&self, profile: &Profile) -> Result<Rc<Policy>, Failure> {
        if let Some(policy) = self.policies.borrow().by_profile.get(&profile.name) {
            return Ok(policy.clone());
        }
        let policy = Rc::new(self.policy(profile)?);
        let mut kept = self.policies.borrow_mut();
        if kept.rules > MOST_RULES_KEPT {
            *kept = KeptPolicies::default();
        }
        kept.rules += policy.rules.len();
        kept.by_profile.insert(profile.name.clone(), policy.clone());
        Ok(policy)
    }

    fn profile_nodes(&self) -> Option<&DeTable<'f>> {
        self.root.get_ref().get("profiles")?.get_ref().as_table()
    }

    /// In the order of the file.
    pub fn profile_names(&self) -> impl Iterator<Item = &str> {
        self.profile_nodes().into_iter().flat_map(DeTable::keys).map(|name| name.get_ref().as_ref())
    }
}

fn check_version(node: &Node<'_>, reader: &mut Reader) {
    if let Some(version) = reader.quantity(node, Unit::Count).filter(|&version| version != VERSION)
    {
        let help = format!("this slurmwrap reads version {VERSION}");
        reader.mistake(node.span(), format!("the file is of format version {version}"), help);
    }
}

fn read_release(node: &Node<'_>, reader: &mut Reader) -> Option<Release> {
    let text = reader.text(node)?;
    Release::parse(&text).or_else(|| {
        let help = "write the first two numbers of `sbatch --version`, such as \"24.11\"";
        reader.refuse(node, format!("\"{}\" is not a release of Slurm", shown(text)), help)
    })
}

fn read_plugins(node: &Node<'_>, reader: &mut Reader) -> Vec<OptionSpec> {
    let arguments =
        [("flag", Argument::None), ("value", Argument::Required), ("optional", Argument::Optional)];
    let mut plugins = Vec::new();
    for (key, node) in reader.table(node).into_iter().flatten() {
        let name: &str = key.get_ref();
        let argument = reader.choice(node, &arguments);
        let is_plain = |c: char| c.is_ascii_graphic() && c != '=';
        if name.is_empty()
            || name.starts_with('-')
            || name.starts_with("dry-run")
            || !name.chars().all(is_plain)
        {
            let help = "write the option's long name, without its dashes";
            reader.mistake(
                key.span(),
                format!("\"{}\" cannot be the name of an option", shown(name)),
                help,
            );
        } else if options::submitting(name, &[]).is_none() {
            // One that Slurm has is no mistake: a later slurmwrap may know what this file had to declare.
            plugins.extend(argument.map(|argument| OptionSpec::plugin(name.into(), argument)));
        }
    }
    plugins.sort_by(|one, other| one.long.cmp(&other.long));
    plugins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_profiles_policy_is_read_once() {
        let text = "profiles.a.help = 'of a'\nprofiles.b.help = 'of b'";
        let file = SiteFile::new("site.toml".into(), text.into()).unwrap();
        let site = Site::parse(&file).unwrap();
        let [a, b, a_again] = [b"a", b"b", b"a"]
            .map(|name| site.cached_policy(&site.profile(name).unwrap()).unwrap());
        assert_eq!([a.help.as_deref(), b.help.as_deref()], [Some("of a"), Some("of b")]);
        assert!(Rc::ptr_eq(&a, &a_again));
    }
}
