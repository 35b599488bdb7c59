//! The fields of the JSON dry run that tell of the reading.

use serde_json::json;

use super::with_script;

#[test]
fn every_value_has_its_origin() {
    let sandbox = with_script("\n#SBATCH --gres=gpu:2 -t 9\n#PBS -N n");
    let printed = sandbox.stdout("SBATCH_QOS=q sbatch.far --dry-run=json -Ht 2:00:00 job.sh");
    let plan: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let options = json!({
        "clusters": { "value": "far", "origin": "site" },
        "gres": { "value": "gpu:2", "origin": "script", "line": 3 },
        "hold": { "value": true, "origin": "command-line" },
        "job-name": { "value": "n", "origin": "script", "line": 4 },
        "qos": { "value": "q", "origin": "environment" },
        "time": { "value": "2:00:00", "origin": "command-line" },
    });
    assert_eq!(plan["components"], json!([{ "options": options, "gpus": 2, "minutes": 120 }]));
}

#[test]
fn minutes_are_null_when_absent_or_unreadable_and_minus_one_when_unlimited() {
    let sandbox = with_script("");
    for (words, minutes) in [
        ("", json!(null)),
        ("-t 2h", json!(null)),
        ("-t 0", json!(-1)),
        ("-t UNLIMITED", json!(-1)),
        ("-t 24:01", json!(25)),
        ("-t 1-12", json!(2160)),
    ] {
        let plan = sandbox.plan(&format!("sbatch.open {words} job.sh"));
        assert_eq!(plan["components"][0]["minutes"], minutes, "{words}");
    }
}

#[test]
fn bytes_that_are_not_utf8_become_the_replacement_character() {
    let plan = with_script("").plan(r"sbatch.open -J $'a\xffb' job.sh");
    assert_eq!(plan["components"][0]["options"]["job-name"]["value"], "a\u{fffd}b");
}
