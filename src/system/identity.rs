//! Who calls, and on which host.
//!
//! Names come from `id`, because a static glibc crashes when it loads an NSS module such as SSSD's.

use std::io::Read;
use std::process::{Command, Stdio};

use bstr::BString;

use super::programs;
use crate::environment::Environment;
use crate::failure::{Failure, Status};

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
    // With -z, names that have spaces stay whole, as Active Directory's do. A site's own `id` may ignore it.
    let output = output(&[option, "-z"], env).unwrap_or_default();
    let separators: &[u8] = if output.contains(&0) { b"\0" } else { b" \n" };
    let names = output.split(|byte| separators.contains(byte)).filter(|name| !name.is_empty());
    Some(names.map(BString::from).collect::<Vec<_>>()).filter(|names| !names.is_empty()).ok_or_else(|| {
        let message = format!("a rule of the site needs your user or group names, but `id {option}` gave no answer");
        Failure::new(Status::Rejected, message).with_help("try again; if it lasts, tell your admin")
    })
}

fn output(args: &[&str], env: &Environment) -> Option<Vec<u8>> {
    // A workflow tool may leave us a PATH without it.
    let program = programs::named(b"id", env).next().unwrap_or_else(|| "/usr/bin/id".into());
    let mut child = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let mut output = Vec::new();
    let read = child.stdout.take()?.read_to_end(&mut output);
    // This fails if the caller ignores SIGCHLD, which takes nothing from the answer.
    let _ = child.wait();
    read.ok().map(|_| output)
}
