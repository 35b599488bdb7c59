//! `slurmwrap completions`
//!
//! A package ships the scripts before any site file exists, so they ask for the profiles each time.

use bstr::ByteSlice;
use clap::Arg;

use super::context::Context;
use crate::report::shell;
use crate::site::Site;
use crate::slurm::command::Command;
use crate::system::console;

/// clap_complete knows only fixed values. It is given this one, which is then replaced in its output.
const ANY_PROFILE: &str = "ANY_PROFILE";

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    #[arg(required_unless_present = "profiles")]
    shell: Option<Shell>,
    /// Print the profiles' names instead, as the scripts ask for them
    #[arg(long, conflicts_with = "shell")]
    profiles: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Tcsh,
}

pub fn run(args: &Args, cli: clap::Command, context: &Context<'_>) -> anyhow::Result<u8> {
    let cli = offering_profiles(cli);
    console::out(&match args.shell {
        Some(Shell::Bash) => bash(cli),
        Some(Shell::Zsh) => zsh(cli),
        Some(Shell::Fish) => fish(cli),
        Some(Shell::Tcsh) => tcsh(&cli),
        None => profile_names(context).unwrap_or_default(),
    })?;
    Ok(0)
}

/// Nothing for a broken site file, as a message would land in the middle of the user's line.
fn profile_names(context: &Context<'_>) -> Option<String> {
    let file = context.site_file_or_example().ok()?;
    let site = Site::parse(&file).ok()?;
    // bash expands the words that it is offered.
    let plain = site.profile_names().filter(|name| shell::quote(name) == *name);
    Some(plain.map(|name| format!("{name}\n")).collect())
}

fn bash(cli: clap::Command) -> String {
    let commands = Command::ALL.map(Command::name).join(" ");
    generated(clap_complete::Shell::Bash, cli).replace(ANY_PROFILE, "$(_slurmwrap_profiles)")
        + &include_str!("completions/suffixed.bash").replace("COMMANDS", &commands)
}

fn zsh(cli: clap::Command) -> String {
    generated(clap_complete::Shell::Zsh, cli)
        .replace(&format!("({ANY_PROFILE})"), "{compadd -- $(slurmwrap completions --profiles)}")
}

fn fish(cli: clap::Command) -> String {
    let ask = "(slurmwrap completions --profiles)";
    let options = generated(clap_complete::Shell::Fish, cli.clone())
        .replace(&format!("{ANY_PROFILE}\\t''"), ask);
    // clap_complete leaves fish's positional arguments out.
    let positionals = first_values(&cli).into_iter().map(|(subcommand, values)| {
        let values = values.replace(ANY_PROFILE, ask);
        format!("complete -c slurmwrap -n 'test (commandline -opc)[-1] = {subcommand}' -f -a '{values}'\n")
    });
    options + &positionals.collect::<String>()
}

/// clap_complete has no tcsh.
fn tcsh(cli: &clap::Command) -> String {
    let subcommands: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
    let mut rules = vec![format!("'p/1/({})/'", subcommands.join(" "))];
    let profile_option = ("--profile".into(), ANY_PROFILE.into());
    for (before, values) in first_values(cli).into_iter().chain([profile_option]) {
        rules.push(match values.as_str() {
            ANY_PROFILE => format!("'n/{before}/`slurmwrap completions --profiles`/'"),
            _ => format!("'n/{before}/({values})/'"),
        });
    }
    format!("complete slurmwrap {}\n", rules.join(" "))
}

fn generated(shell: clap_complete::Shell, mut cli: clap::Command) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "slurmwrap", &mut script);
    script.to_str_lossy().into()
}

/// Gives `ANY_PROFILE` as the value of every argument that takes a profile.
fn offering_profiles(command: clap::Command) -> clap::Command {
    let offer = |arg: Arg| {
        if arg.get_id() == "profile" { arg.value_parser([ANY_PROFILE]) } else { arg }
    };
    command.mut_args(offer).mut_subcommands(offering_profiles)
}

/// The subcommands whose first argument has known values, each with these.
fn first_values(command: &clap::Command) -> Vec<(String, String)> {
    let values = command.get_positionals().next().map(Arg::get_possible_values).unwrap_or_default();
    let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
    let own = (!names.is_empty()).then(|| (command.get_name().into(), names.join(" ")));
    own.into_iter().chain(command.get_subcommands().flat_map(first_values)).collect()
}
