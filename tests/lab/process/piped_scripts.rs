//! Scripts that arrive on stdin, many at once.

use crate::frontend::Frontend;

#[test]
fn two_hundred_piped_scripts_arrive_whole_thirty_two_at_a_time() {
    let frontend = Frontend::alone();
    // Each is different on every line, and larger than a pipe.
    let script = |number: usize| {
        format!("#!/bin/sh\n#SBATCH --hold --gres=gpu:v100:1 -J piped-{number}\n")
            + &format!(": this line belongs to script {number}\n").repeat(2500)
    };
    for number in 1..=200 {
        frontend.write(&format!("sent/{number}"), script(number));
    }
    frontend.stdout(
        "mkdir ids; seq 200 | xargs -P32 -I{} sh -c 'cat sent/{} | sbatch.tinygpu --parsable >ids/{}'",
    );

    assert_eq!(frontend.own_jobs("tinygpu", "pending").len(), 200);
    let partitions = frontend.slurm("tinygpu", "squeue -h -o '%j %P' | grep -c '^piped-.* v100$'");
    assert_eq!(partitions, "200");
    for number in 1..=200 {
        let id = frontend.read(&format!("ids/{number}"));
        let (id, _cluster) = id.split_once(';').unwrap();
        frontend.slurm("tinygpu", &format!("scontrol write batch_script {id} kept-{number}"));
        assert!(frontend.read(&format!("kept-{number}")) == script(number), "script {number}");
    }
}

#[test]
fn a_piped_script_arrives_whole_where_no_file_may_be_written() {
    let frontend = Frontend::new();
    // The second is more than an ordinary user's pipe can hold.
    for lines in [1, 200_000] {
        let script = "#!/bin/sh\n#SBATCH --hold -G1\n".to_owned() + &": a line\n".repeat(lines);
        frontend.write("sent", &script);
        for operand in ["", "/dev/stdin"] {
            let id = frontend
                .stdout(&format!("ulimit -f 0; cat sent | sbatch.tinygpu --parsable {operand}"));
            let (id, _cluster) = id.split_once(';').unwrap();
            frontend.slurm("tinygpu", &format!("scontrol write batch_script {id} kept-{id}"));
            assert!(frontend.read(&format!("kept-{id}")) == script, "{lines} lines, `{operand}`");
        }
    }
}
