//! The search for Slurm's own command ends, and never at slurmwrap.

use super::check_transcript;
use crate::support::{BINARY, EXAMPLE_SITE, Sandbox};

const CALL: &str = "sbatch.cpeg655 --wrap=true";
const ECHOED: &str = "--partition=cpeg655 --wrap=true";

/// The program that the line would run, after making sure that it does run.
#[track_caller]
fn found(sandbox: &Sandbox, setting: &str) -> String {
    let line = format!("{setting} $ROOT/opt/slurmwrap/bin/{CALL}");
    assert_eq!(sandbox.stdout(&line), ECHOED);
    sandbox.plan(&line)["argv"][0].as_str().unwrap().into()
}

/// Written by a shell: a file that a thread of ours has open for writing cannot be run.
fn install_script(sandbox: &Sandbox, name: &str, body: &str) {
    sandbox.write("staged", format!("#!/bin/sh\n{body}\n"));
    sandbox.stdout(&format!("install -D staged $ROOT{name}"));
}

#[test]
fn own_links_first_on_path_are_skipped() {
    let sandbox = Sandbox::new();
    sandbox.link_plain_names();
    assert_eq!(found(&sandbox, ""), "/usr/bin/sbatch");
    assert_eq!(sandbox.stdout("SLURMWRAP_PROFILE=cpeg655 sbatch --wrap=true"), ECHOED);
}

#[test]
fn a_second_copy_is_skipped_though_it_is_another_file_with_other_bytes() {
    let sandbox = Sandbox::new();
    sandbox.link_plain_names();
    sandbox.stdout(&format!("install -D {BINARY} other/sbatch && echo newer >>other/sbatch"));
    assert_eq!(found(&sandbox, "PATH=$HOME/other:$PATH"), "/usr/bin/sbatch");
    assert_eq!(sandbox.stdout("SLURMWRAP_PROFILE=cpeg655 other/sbatch --wrap=true"), ECHOED);
}

#[test]
fn an_empty_path_entry_is_not_the_current_folder() {
    let sandbox = Sandbox::new();
    sandbox.stdout("ln -s /bin/false sbatch");
    for path in [":$ROOT/usr/bin", "/nowhere::$ROOT/usr/bin"] {
        assert_eq!(found(&sandbox, &format!("PATH={path}")), "/usr/bin/sbatch");
    }
    for path in ["", ":", "/nowhere:"] {
        let outcome = sandbox.run(&format!("PATH={path} $ROOT/opt/slurmwrap/bin/{CALL}"));
        assert_eq!(outcome.status, 127, "PATH={path}: {outcome:?}");
    }
}

#[test]
fn a_relative_path_entry_or_a_tilde_still_gives_a_full_path() {
    let sandbox = Sandbox::new();
    sandbox.stdout("mkdir bin && ln -s /bin/echo bin/sbatch");
    for path in ["bin", "./bin", "'~/bin'"] {
        assert_eq!(found(&sandbox, &format!("PATH={path}")), "/home/user/bin/sbatch");
    }
}

#[test]
fn what_cannot_be_run_does_not_hide_the_real_command() {
    let sandbox = Sandbox::new();
    sandbox.stdout(
        "mkdir -p a/sbatch b c d; touch b/sbatch; ln -s gone c/sbatch; mkfifo -m755 d/sbatch",
    );
    assert_eq!(found(&sandbox, "PATH=a:b:c:d:$PATH"), "/usr/bin/sbatch");
}

#[test]
fn bin_dir_beats_path() {
    let sandbox = Sandbox::new();
    sandbox.stdout("mkdir slurm && ln -s /bin/echo slurm/sbatch");
    let setting = format!("bin-dir = \"{}\"", sandbox.path("slurm").display());
    sandbox.site(&EXAMPLE_SITE.replace("# bin-dir = \"/usr/bin\"", &setting));
    assert_eq!(found(&sandbox, ""), "/home/user/slurm/sbatch");
}

#[test]
fn a_script_that_calls_slurmwrap_again_is_run_once() {
    for again in ["exec slurmwrap sbatch", "sbatch.research", "$ROOT/opt/slurmwrap/bin/sbatch"] {
        let sandbox = Sandbox::new();
        sandbox.link_plain_names();
        // The count keeps a broken guard from filling the machine with processes.
        let again = again.replace("$ROOT", sandbox.root());
        let body = format!("echo run >>runs; [ $(wc -l <runs) -lt 5 ] && {again} \"$@\"");
        install_script(&sandbox, "/home/user/bin/sbatch", &body);
        let outcome = sandbox.run(&format!("PATH=$HOME/bin:$PATH {CALL}"));
        assert_eq!((outcome.status, outcome.stdout.as_str()), (126, ""), "{again}: {outcome:?}");
        assert_eq!(sandbox.read("runs"), "run\n", "{again}");
    }
}

#[test]
fn a_sites_script_may_call_another_wrapped_command_that_is_a_script() {
    let sandbox = Sandbox::new();
    install_script(&sandbox, "/usr/bin/sbatch", "squeue.tinygpu && squeue.tinyfat");
    install_script(&sandbox, "/usr/bin/squeue", "echo \"$@\"");
    assert_eq!(sandbox.stdout(CALL), "--clusters=tinygpu\n--clusters=tinyfat");
}

#[test]
fn every_message_about_the_real_command() {
    check_transcript("real_command");
}

#[test]
fn a_job_that_unsets_slurms_variables_is_not_taken_for_a_loop() {
    let sandbox = Sandbox::new();
    // It stands for a site's script and the job that it starts, which submits once more.
    let script = "#!/bin/bash\n[[ $2 == --wrap=again ]] || exec echo submitted\n\
        export SLURM_JOB_ID=7; unset \"${!SLURM_@}\"; sbatch.cpeg655 --wrap=true\n";
    sandbox.write("site/sbatch", script);
    let line = "chmod +x site/sbatch; PATH=~/site:$PATH sbatch.cpeg655 --wrap=again";
    assert_eq!(sandbox.stdout(line), "submitted");
}
