//! Keeps what Slurm printed for each case, as asking it is most of what a long run costs.
//!
//! The two properties ask about the same cases, and so does a second run after a fault was fixed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use super::cases::Case;
use crate::frontend::release;

/// Stands for the folder of the bench, which differs from run to run.
const FOLDER: &str = "<folder>";

struct Answers {
    known: HashMap<String, String>,
    file: File,
}

static ANSWERS: LazyLock<Option<Mutex<Answers>>> = LazyLock::new(|| {
    let path = format!("{}/{}.jsonl", std::env::var("READING_ANSWERS").ok()?, release());
    let file = File::options().create(true).append(true).open(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    // A run that was stopped may have left half a line.
    let known = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    Some(Mutex::new(Answers { known, file }))
});

pub fn recalled(case: &Case, folder: &str, ask: impl FnOnce() -> String) -> String {
    let Some(answers) = &*ANSWERS else { return ask() };
    let question = case.to_string().replace(folder, FOLDER);
    if let Some(answer) = answers.lock().unwrap().known.get(&question) {
        return answer.replace(FOLDER, folder);
    }
    let answer = ask();
    let entry = (question, answer.replace(folder, FOLDER));
    let line = serde_json::to_string(&entry).unwrap() + "\n";
    let mut answers = answers.lock().unwrap();
    answers.file.write_all(line.as_bytes()).unwrap();
    answers.known.insert(entry.0, entry.1);
    answer
}
