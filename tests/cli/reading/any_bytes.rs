//! No script stops or crashes a profile with no policy.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::with_script;

const PIECES: &str = "\n#SBATCH |\n#SBATCH |\n#PBS |\n#PBS -l |\n#BSUB |\n#SBATCH hetjob|\n|\r\n|\0|\u{feff}| |\t|\"|'|\\|#|:|,|=|-|--|\
    [|]|%|@|-t|-N|-n|-c|-G|-w|-a|-M|--mem=|--mem-per-cpu=|--mem-per-gpu=|--gres=|--gpus-per-task=|--ntasks-per-gpu=|\
    --ntasks-per-node=|--mincpus=|--switches=|--mail-type=|gpu|nodes=|ppn=|select=|ncpus=|mpiprocs=|0|1|7|k|T|\
    18446744073709551615|99999999999999999999999|é";

fn script() -> impl Strategy<Value = Vec<u8>> {
    let pieces: Vec<_> = PIECES.split('|').map(|piece| piece.as_bytes().to_vec()).collect();
    let piece = prop_oneof![9 => prop::sample::select(pieces), 1 => prop::collection::vec(any::<u8>(), 1..4)];
    (prop::bool::weighted(0.9), prop::collection::vec(piece, 0..80)).prop_map(
        |(has_shebang, pieces)| {
            [&b"#!/bin/sh\n#SBATCH "[..if has_shebang { 18 } else { 0 }], &pieces.concat()].concat()
        },
    )
}

#[test]
fn whatever_the_script_sbatch_is_run_with_the_users_words_and_nothing_is_printed() {
    let sandbox = with_script("");
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let result = runner.run(&script(), |script| {
        sandbox.write("job.sh", script);
        // The dry run also works out every warning and amount.
        let outcome =
            sandbox.run("sbatch.open --dry-run=json job.sh >/dev/null && sbatch.open job.sh");
        prop_assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (0, "job.sh\n", ""));
        Ok(())
    });
    result.unwrap();
}
