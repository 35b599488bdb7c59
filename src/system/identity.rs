//! Who calls, and on which host.
//!
//! Names come from `id`, because a static glibc crashes when it loads an NSS module such as SSSD's.

use std::cell::Cell;
use std::process::Command;
use std::time::{Duration, Instant};

use bstr::BString;

use super::programs;
use super::runner::{self, Ending, Limits};
use crate::environment::Environment;
use crate::failure::{Failure, Status};

/// A directory service that is down can keep `id` waiting for minutes.
const PATIENCE: Duration = Duration::from_secs(5);
/// Enough for the kernel's 65,536 groups.
const MOST_BYTES: usize = 4 << 20;

thread_local! {
    /// The user's name and the groups share one allowance.
    static TIME_LEFT: Cell<Duration> = const { Cell::new(PATIENCE) };
}

pub fn host() -> BString {
    let mut name = [0_u8; 256];
    // SAFETY: the length passed is that of the buffer. On failure it stays empty.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    name.split(|&byte| byte == 0).next().unwrap_or_default().into()
}

pub fn user(env: &Environment) -> Result<BString, Failure> {
    Ok(ask("-un", env)?.into_iter().next().unwrap_or_default())
}

pub fn groups(env: &Environment) -> Result<Vec<BString>, Failure> {
    ask("-Gn", env)
}

/// The exit status is ignored: `id -Gn` exits 1 for a group without a name, and still answers.
fn ask(option: &str, env: &Environment) -> Result<Vec<BString>, Failure> {
    let failure = |what: &str| {
        let message =
            format!("a rule of the site needs your user or group names, but `id {option}` {what}");
        Failure::new(Status::Rejected, message).with_help("try again; if it lasts, tell your admin")
    };
    // With -z, names that have spaces stay whole, as Active Directory's do. A site's own `id` may ignore it.
    let output = match run_id(&[option, "-z"], env) {
        Ending::Exited { stdout, .. } => stdout,
        Ending::Overdue => {
            return Err(failure(&format!("gave no answer in {} seconds", PATIENCE.as_secs())));
        }
        Ending::TooMuchOutput | Ending::CannotRun(_) => Vec::new(),
    };
    let separators: &[u8] = if output.contains(&0) { b"\0" } else { b" \n" };
    let names = output.split(|byte| separators.contains(byte)).filter(|name| !name.is_empty());
    let names: Vec<BString> = names.map(BString::from).collect();
    if names.is_empty() { Err(failure("gave no answer")) } else { Ok(names) }
}

fn run_id(args: &[&str], env: &Environment) -> Ending {
    // A workflow tool may leave us a PATH without it.
    let program = programs::named(b"id", env).next().unwrap_or_else(|| "/usr/bin/id".into());
    let mut command = Command::new(program);
    command.args(args);
    let (start, time) = (Instant::now(), TIME_LEFT.get());
    let ending = runner::run(command, Limits { time, bytes: MOST_BYTES });
    TIME_LEFT.set(time.saturating_sub(start.elapsed()));
    ending
}
