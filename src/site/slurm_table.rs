//! The site file's `[slurm]`: where Slurm's commands are, and which options they have.

use super::keys::SlurmKey;
use super::reader::{Node, Reader};
use crate::slurm::options::{self, Argument, Installation, OptionSpec};
use crate::slurm::release::Release;
use crate::text::shown;

/// Returns the folder of the commands beside the installation.
pub fn read(node: &Node<'_>, reader: &mut Reader) -> (Option<String>, Installation) {
    let (mut bin_dir, mut slurm) = (None, Installation::default());
    for (key, node) in reader.keys(node) {
        match key {
            SlurmKey::BinDir => bin_dir = reader.absolute_path(node),
            SlurmKey::Release => slurm.release = read_release(node, reader),
            SlurmKey::ExtraOptions => slurm.plugins = read_plugins(node, reader),
        }
    }
    (bin_dir, slurm)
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
            // An option that we know is skipped and is no mistake, since an older slurmwrap may have
            // needed it declared.
            plugins.extend(argument.map(|argument| OptionSpec::plugin(name.into(), argument)));
        }
    }
    plugins.sort_by(|one, other| one.long.cmp(other.long));
    plugins
}
