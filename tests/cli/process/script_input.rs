//! A script that the wrapper has read is still there for sbatch, and nothing else is read.

use crate::support::Sandbox;

/// `cat` is sbatch. The profile graham checks the script and adds nothing.
fn with_cat() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.stdout("ln -sf /bin/cat $ROOT/usr/bin/sbatch");
    sandbox
}

#[test]
fn a_script_larger_than_a_pipe_arrives_whole_and_leaves_no_file() {
    let sandbox = with_cat();
    let payload: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    sandbox.write("job.sh", [b"#!/bin/sh\n#SBATCH -t 5\nexit\n", payload.as_slice()].concat());
    for line in [
        "sbatch.graham <job.sh",
        "cat job.sh | sbatch.graham",
        "cat job.sh | sbatch.graham /dev/stdin",
        "cat job.sh | sbatch.graham /proc/self/fd/0",
        "sbatch.graham <(cat job.sh)",
        "{ head -c 12 job.sh; sleep 0.1; tail -c +13 job.sh; } | sbatch.graham",
    ] {
        let left = sandbox.stdout(&format!("export TMPDIR=$HOME; {line} | cmp - job.sh && ls -A"));
        assert_eq!(left, "examples\njob.sh", "{line}");
    }
}

#[test]
fn a_limit_on_the_size_of_files_does_not_stop_a_piped_script() {
    let sandbox = with_cat();
    // The largest is more than an ordinary user's pipe can hold.
    for (blocks, size) in [(0, 30), (1, 1024), (1, 1025), (0, 300_000), (1, 3_000_000)] {
        sandbox.stdout(&format!(
            "{{ echo '#!/bin/sh'; echo '#SBATCH -t 5'; seq 500000; }} | head -c {size} >job.sh"
        ));
        for line in
            ["cat job.sh | sbatch.graham", "sbatch.graham <job.sh", "sbatch.graham <(cat job.sh)"]
        {
            sandbox.stdout(&format!("ulimit -f {blocks}; {line} | cmp - job.sh"));
        }
    }
}

#[test]
fn stdin_is_handed_on_from_where_the_caller_left_it() {
    let sandbox = with_cat();
    sandbox.write("input", "skipped\n#!/bin/sh\n#SBATCH -t 5\n");
    assert_eq!(sandbox.stdout("{ read -r; sbatch.graham; } <input"), "#!/bin/sh\n#SBATCH -t 5");
}

#[test]
fn stdin_is_not_read_when_it_is_not_the_script() {
    let sandbox = Sandbox::new();
    for line in [
        "srun.tinygpu cat",
        "salloc.tinygpu",
        "sbatch.tinygpu examples/train.sh",
        "sbatch.tinygpu -G1 --wrap=true",
        "sbatch.tinygpu --help",
        "squeue.tinygpu",
    ] {
        let rest = sandbox.stdout(&format!("echo unread | {{ {line} >/dev/null && cat; }}"));
        assert_eq!(rest, "unread", "{line}");
    }
}
