//! The steps of a batch job see what its script exported, whatever `--export` kept from the job.

use super::site;
use crate::frontend::Frontend;

const SCRIPT: &str = "#!/bin/sh\nexport PATH=/usr/bin:/bin OWN=yes\nsrun printenv OWN\n";

#[test]
fn under_every_export_that_lacks_all() {
    let frontend = Frontend::new().as_ordinary_user();
    frontend.site(&format!("{}profiles.nil.defaults.export = 'NIL'", site()));
    frontend.write("job.sh", SCRIPT);
    let calls = ["sbatch.nil", "sbatch.here --export=LR=0.01", "SBATCH_EXPORT=A,B sbatch.here"];
    for (id, call) in calls.map(|call| (frontend.submit(&format!("{call} job.sh")), call)) {
        assert_eq!(frontend.output("tinyfat", &id), "yes", "{call}");
    }
}

#[test]
fn in_a_job_submitted_from_one_that_slurm_alone_made_with_a_narrow_export() {
    let frontend = Frontend::new().as_ordinary_user();
    frontend.site(&site());
    frontend.write("job.sh", SCRIPT);
    let sbatch = "SLURMWRAP_CONFIG=$SLURMWRAP_CONFIG $(command -v sbatch.flag) --parsable";
    let exports = [("NONE", ""), ("NONE", "--export=ALL"), ("NONE", "--export=NONE"), ("A=1", "")];
    let outer = exports.map(|(outer, inner)| {
        let line = format!("{sbatch} {inner} job.sh");
        frontend.submit(&format!("/usr/bin/sbatch -o outer-%j --export={outer} --wrap=\"{line}\""))
    });
    for (id, exports) in outer.iter().zip(exports) {
        let inner = frontend.output("tinyfat", id).replace(";tinygpu", "");
        assert_eq!(frontend.output("tinygpu", &inner), "yes", "{exports:?}");
    }
}
