//! `~/.slurm/defaults`, the weakest layer, which Slurm reads where the site has the `user_defaults` plugin.

use std::rc::Rc;

use bstr::ByteSlice;

use super::component::{Origin, Setting};
use crate::environment::Environment;
use crate::machine::Machine;
use crate::slurm::command::Command;
use crate::slurm::options::{Argument, Table};
use crate::slurm::{directives, words};

/// The file's settings for this command. Its lines are `[[COMMAND:]CLUSTER:]OPTION=VALUE`.
pub fn read(
    command: Command,
    env: &Environment,
    table: Table<'_>,
    machine: &dyn Machine,
    slurm_conf: Option<&str>,
) -> Vec<Rc<Setting>> {
    if !command.submits() || command == Command::Srun && env.is_inside_job() {
        return Vec::new();
    }
    // Few users have the file, so the others never pay for reading a slurm.conf.
    let Some(text) = machine.user_defaults() else { return Vec::new() };
    let Some(conf) = machine.slurm_conf(slurm_conf).filter(|conf| conf.reads_user_defaults) else {
        return Vec::new();
    };

    let is_this_command =
        |name: &[u8]| name == b"*" || name.eq_ignore_ascii_case(command.name().as_bytes());
    // It is the cluster of the slurm.conf that counts, whatever `--clusters` says.
    let is_this_cluster = |name: &[u8]| name.starts_with(b"*") || name == conf.cluster_name;
    let setting = |line: words::Line<'_>| {
        let (key, value) = line.text.split_once_str("=").filter(|_| line.is_command())?;
        let fields = key.trim_ascii().split_str(":").filter(|field| !field.is_empty());
        let name = match fields.map(<[u8]>::trim_ascii).take(3).collect::<Vec<_>>()[..] {
            [name] => name,
            [cluster, name] if is_this_cluster(cluster) => name,
            [command, cluster, name] if is_this_command(command) && is_this_cluster(cluster) => {
                name
            }
            _ => return None,
        };
        let spec = table.exactly(name).filter(|spec| !directives::is_inert(spec))?;
        // A flag is set whatever its value, even by `hold=no`.
        let value = (spec.argument != Argument::None).then(|| value.trim_ascii().into());
        Some(Setting { name: spec.name, value, origin: Origin::UserDefaults(line.number) })
    };
    words::lines(&text).filter_map(setting).map(Rc::new).collect()
}
