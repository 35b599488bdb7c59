//! The generated requests all name their cluster on the command line, so the other layers are tried here.

use crate::frontend::Frontend;

#[test]
fn the_profile_that_applies_is_that_of_the_cluster_which_slurm_picks() {
    let frontend = Frontend::new();
    let names = ["first", "second", "own", "common", "early", "late"];
    frontend.site(&names.map(|name| format!("profiles.{name}.cluster = '{name}'\n")).concat());
    for (command, tail) in [("sbatch", "job.sh"), ("salloc", "true"), ("srun", "true")] {
        for layers in 1..1 << names.len() {
            let part = |index: usize, prefix: &str| match layers & 1 << index {
                0 => String::new(),
                _ => format!("{prefix}{}", names[index]),
            };
            let (first, second) = (part(0, "-M"), part(1, "-M"));
            frontend.write(
                "job.sh",
                format!("#!/bin/sh\n#SBATCH {first}\n#SBATCH hetjob\n#SBATCH -n1 {second}\n"),
            );
            let variables = [
                part(2, &format!("{}_CLUSTERS=", command.to_uppercase())),
                part(3, "SLURM_CLUSTERS="),
            ]
            .join(" ");
            let arguments = format!("-n1 {} : -n1 {} {tail}", part(4, "-M"), part(5, "-M"));
            let Some(ours) = frontend.plan(&format!("{variables} slurmwrap {command} {arguments}"))
                ["profile"]
                .as_str()
                .map(String::from)
            else {
                // No layer that this command reads names one, so the job would really run.
                assert!(layers & 0b11000 == 0, "{variables} {command} {arguments}");
                continue;
            };
            let refusal =
                frontend.run(&format!("{variables} /usr/bin/{command} {arguments}")).stderr;
            assert!(
                refusal.contains(&format!("'{ours}' can't be reached")),
                "{variables} {command} {arguments}: {refusal}"
            );
        }
    }
}
