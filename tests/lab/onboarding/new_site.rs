use super::controllers::Tinygpu;
use crate::frontend::Frontend;
use crate::support::{project_file, transcript};

#[test]
fn the_manuals_walk_ends_with_bare_sbatch_rejected_too() {
    let frontend = Frontend::alone().of_cluster("tinygpu");
    frontend.site("version = 1\n");
    let _restored = Tinygpu::remembered(&frontend);
    transcript::check(&project_file("docs/new-site.md"), &frontend, "console lab");
}

#[test]
fn init_describes_every_cluster_of_the_database_whatever_the_variables_say() {
    let frontend = Frontend::new();
    let file = frontend.stdout("slurmwrap init");
    let distorted = "SLURM_CLUSTERS=nowhere SCONTROL_FEDERATION=1 SINFO_PARTITION=x SBATCH_TIMELIMIT=x \
                     SLURM_NTASKS=x SLURMWRAP_DRY_RUN=1 SLURMWRAP_PROFILE=tinygpu";
    frontend.link_plain_names();
    assert_eq!(frontend.stdout(&format!("{distorted} slurmwrap init")), file);
    assert_eq!(frontend.stdout("slurmwrap init --clusters=all"), file);
    assert_eq!(frontend.stdout("slurmwrap init --clusters=cudahw2,TinyFat,tinygpu,tinyfat"), file);

    frontend.site(&file);
    let report = frontend.stdout(&format!("{distorted} slurmwrap check --live"));
    assert!(report.ends_with("compared with cudahw2, tinyfat, tinygpu: 0 differences"), "{report}");
    let id = frontend.submit("sbatch.tinygpu --hold --gres=gpu:v100:1 --wrap=true");
    assert_eq!(frontend.job("tinygpu", &id)["Partition"], "v100");
    assert_eq!(frontend.findings("sbatch.tinyfat -G1 -t 2-0 --wrap=true"), "gpu-count time-limit");
    assert_eq!(frontend.findings("sbatch.cudahw2 -p research -t 0 --wrap=true"), "");
}
