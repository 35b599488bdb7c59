use crate::frontend::{Frontend, both_routes, release};

const BASH: (&str, &str) = (
    "bash --norc",
    "source /usr/share/bash-completion/bash_completion; source <(slurmwrap completions bash)",
);
const SHELLS: [(&str, &str); 4] = [
    BASH,
    (
        "zsh -f",
        "slurmwrap completions zsh >_slurmwrap; fpath+=$PWD; autoload compinit; compinit -u",
    ),
    ("fish --no-config", "slurmwrap completions fish | source"),
    ("tcsh -f", "eval \"`slurmwrap completions tcsh`\""),
];

/// Types each line at a terminal, presses Tab, and returns the lines as they then stand.
fn completed(frontend: &Frontend, (shell, start_up): (&str, &str), lines: &[&str]) -> Vec<String> {
    // Ctrl-A and Ctrl-E move to the ends of the line.
    let keys: String =
        lines.iter().map(|line| format!("{line}\t\x01echo \x05 >>completed\n")).collect();
    frontend.write("keys", format!("{start_up}\n{keys}exit\n"));
    frontend.write("completed", "");
    frontend.stdout(&format!("TERM=xterm script --quiet --command '{shell}' /dev/null <keys"));
    frontend.read("completed").lines().map(Into::into).collect()
}

#[test]
fn every_shell_completes_subcommands_and_profiles() {
    let frontend = Frontend::new();
    let cases = [
        ("slurmwrap shell-i", "slurmwrap shell-init"),
        ("slurmwrap shell-init modu", "slurmwrap shell-init modulefile"),
        ("slurmwrap shell-init bash --profile gra", "slurmwrap shell-init bash --profile graham"),
        ("slurmwrap with tinyg", "slurmwrap with tinygpu"),
        ("slurmwrap show cp", "slurmwrap show cpeg655"),
    ];
    for shell in SHELLS {
        let typed = cases.map(|(typed, _)| typed);
        assert_eq!(completed(&frontend, shell, &typed), cases.map(|(_, whole)| whole), "{shell:?}");
    }
}

#[test]
fn the_profiles_are_those_of_the_site_file_at_that_moment() {
    let frontend = Frontend::new();
    for (shell, start_up) in SHELLS {
        frontend.write("/etc/slurmwrap/wrappers.toml", "");
        let start_up = format!("{start_up}\necho '[profiles.later]' >$SLURMWRAP_CONFIG");
        let lines = completed(&frontend, (shell, &start_up), &["slurmwrap show la"]);
        assert_eq!(lines, ["slurmwrap show later"], "{shell}");
    }
}

#[test]
fn slurms_completion_serves_a_suffixed_name_with_the_values_of_its_cluster() {
    let mut frontend = Frontend::new();
    frontend.set("SLURM_CLUSTERS", "cudahw2");
    // The newer completion offers to go on with a list of partitions.
    let comma = if release() == "22.05" { "" } else { "," };
    let cases = [
        ("sbatch.tinygpu --test-o", "sbatch.tinygpu --test-only"),
        ("sbatch.tinygpu -p a1", &format!("sbatch.tinygpu -p a100{comma}")),
        ("sbatch.tinyfat -p a1", "sbatch.tinyfat -p a1"),
        ("sbatch.tinygpu examples/tr", "sbatch.tinygpu examples/train.sh"),
        ("scontrol.tinygpu reconf", "scontrol.tinygpu reconfigure"),
        // Nothing of the above lingers.
        ("sbatch -p cp", &format!("sbatch -p cpeg655{comma}")),
    ];
    for site in both_routes() {
        frontend.site(&site);
        let typed = cases.map(|(typed, _)| typed);
        assert_eq!(completed(&frontend, BASH, &typed), cases.map(|(_, whole)| whole));
    }
}

#[test]
fn without_bash_completion_a_suffixed_name_still_completes_files() {
    let bare = ("bash --norc", "source <(slurmwrap completions bash)");
    let lines = completed(&Frontend::new(), bare, &["sbatch.tinygpu examples/tr"]);
    assert_eq!(lines, ["sbatch.tinygpu examples/train.sh"]);
}
