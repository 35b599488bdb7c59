//! Runs other programs for their output: several at once, with one deadline, and none left behind.
//!
//! It starts no thread and leaves signals and descriptors as they were, since Slurm may inherit them next.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long we wait for the output to end after its program has. A filter such as `tee` may still be
/// writing, but a daemon would hold the pipe for ever. It also bounds the wait for a killed program.
const GRACE: Duration = Duration::from_secs(1);
/// `poll` cannot wait for a process on older kernels, so we look at growing intervals.
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Limits {
    /// For all the programs together.
    pub time: Duration,
    /// For each stream of each program.
    pub bytes: usize,
}

#[derive(Debug)]
pub enum Ending {
    Exited { status: ExitStatus, stdout: Vec<u8>, stderr: Vec<u8> },
    Overdue,
    TooMuchOutput,
    CannotRun(io::Error),
}

pub fn run(command: Command, limits: Limits) -> Ending {
    run_all([command], limits).pop().unwrap_or(Ending::Overdue)
}

/// The endings are in the order of the commands. Each program's stdin is empty.
pub fn run_all(commands: impl IntoIterator<Item = Command>, limits: Limits) -> Vec<Ending> {
    let deadline = Instant::now() + limits.time;
    let _guard = ChildSignalGuard::new();
    let group = Group::new();
    let start = |command| match &group {
        Ok(group) => Program::start(command, group),
        Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
    };
    let mut programs: Vec<io::Result<Program>> = commands.into_iter().map(start).collect();

    wait_until(deadline, |pause| {
        let mut busy: Vec<&mut Program> =
            programs.iter_mut().flatten().filter(|program| !program.is_over(limits)).collect();
        let streams = busy.iter_mut().flat_map(|program| &mut program.streams);
        let has_read = read_ready(streams, pause, limits.bytes);
        busy.iter_mut().for_each(|program| program.note_exit());
        match busy.iter().all(|program| program.is_over(limits)) {
            true => Progress::Done,
            false if has_read => Progress::Some,
            false => Progress::None,
        }
    });
    // The programs outlive the group, so that all are killed before any is waited for.
    let endings = programs.iter_mut().map(|program| match program {
        Ok(program) => program.ending(limits),
        Err(error) => Ending::CannotRun(std::mem::replace(error, ErrorKind::Other.into())),
    });
    let endings = endings.collect();
    drop(group);
    reap(programs.iter_mut().flatten().map(|program| &mut program.child).collect());
    endings
}

enum Progress {
    None,
    Some,
    Done,
}

/// Repeats `step`, which may sleep as long as it is told.
fn wait_until(deadline: Instant, mut step: impl FnMut(Duration) -> Progress) {
    let mut pause = FIRST_PAUSE;
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        pause = match step(pause.min(left)) {
            Progress::None => (pause * 2).min(LONGEST_PAUSE),
            Progress::Some => FIRST_PAUSE,
            Progress::Done => return,
        };
    }
}

/// Kills the children and waits for them briefly. A process that is stuck in the kernel, as on a dead file
/// server, cannot die and must not hold us up.
fn reap(mut children: Vec<&mut Child>) {
    // A program may have left the group.
    children.iter_mut().for_each(|child| drop(child.kill()));
    wait_until(Instant::now() + GRACE, |pause| {
        children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        if children.is_empty() {
            return Progress::Done;
        }
        std::thread::sleep(pause);
        Progress::None
    });
}

struct Program {
    child: Child,
    streams: [Stream; 2],
    exit: Option<(ExitStatus, Instant)>,
}

struct Stream {
    /// `None` once it has ended.
    pipe: Option<File>,
    bytes: Vec<u8>,
}

impl Program {
    fn start(mut command: Command, group: &Group) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(group.id()).spawn()?;
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(Into::into)];
        let streams = pipes.map(|pipe| Stream { pipe: pipe.map(File::from), bytes: Vec::new() });
        Ok(Self { child, streams, exit: None })
    }

    fn note_exit(&mut self) {
        if self.exit.is_none() {
            self.exit = self.child.try_wait().ok().flatten().map(|status| (status, Instant::now()));
        }
    }

    fn has_too_much_output(&self, limits: Limits) -> bool {
        self.streams.iter().any(|stream| stream.bytes.len() > limits.bytes)
    }

    fn is_over(&self, limits: Limits) -> bool {
        let is_silent = self.streams.iter().all(|stream| stream.pipe.is_none());
        self.has_too_much_output(limits)
            || self.exit.is_some_and(|(_, time)| is_silent || time.elapsed() > GRACE)
    }

    fn ending(&mut self, limits: Limits) -> Ending {
        if self.has_too_much_output(limits) {
            return Ending::TooMuchOutput;
        }
        let [stdout, stderr] =
            self.streams.each_mut().map(|stream| std::mem::take(&mut stream.bytes));
        self.exit.map_or(Ending::Overdue, |(status, _)| Ending::Exited { status, stdout, stderr })
    }
}

/// Waits at most `pause` for any stream, and reads once from each that is ready. Returns whether one was.
fn read_ready<'s>(
    streams: impl Iterator<Item = &'s mut Stream>,
    pause: Duration,
    most_bytes: usize,
) -> bool {
    let (mut polled, streams): (Vec<_>, Vec<_>) = streams
        .filter_map(|stream| {
            let fd = stream.pipe.as_ref()?.as_raw_fd();
            Some((libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, stream))
        })
        .unzip();
    let pause = libc::timespec { tv_sec: 0, tv_nsec: pause.subsec_nanos() as _ };
    // SAFETY: the count is that of the array, and a null mask leaves the signal mask alone.
    let ready =
        unsafe { libc::ppoll(polled.as_mut_ptr(), polled.len() as _, &pause, std::ptr::null()) };
    for (_, stream) in polled.iter().zip(streams).filter(|(polled, _)| polled.revents != 0) {
        stream.read_some(most_bytes);
    }
    ready > 0
}

impl Stream {
    fn read_some(&mut self, most_bytes: usize) {
        let Some(pipe) = &mut self.pipe else { return };
        let mut buffer = [0; 16 << 10];
        match pipe.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => self.pipe = None,
            Ok(count) => {
                let room = most_bytes.saturating_add(1).saturating_sub(self.bytes.len());
                self.bytes.extend_from_slice(buffer.get(..count.min(room)).unwrap_or_default());
            }
        }
    }
}

/// A process group for the programs and all that they start, which dies when this is dropped.
///
/// Ctrl-C does not reach another group, so its leader is a shell that kills it as soon as our end of a pipe
/// closes. That happens however we die.
struct Group {
    leader: Child,
}

impl Group {
    fn new() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { leader: shell.spawn()? })
    }

    fn id(&self) -> libc::pid_t {
        self.leader.id().cast_signed()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // SAFETY: it touches no memory. The leader has not been waited for, so the id is still this group's.
        unsafe { libc::killpg(self.id(), libc::SIGKILL) };
        reap(vec![&mut self.leader]);
    }
}

/// Stops ignoring SIGCHLD for as long as it exists. Our caller may have left that signal ignored, and the
/// kernel then discards the exit statuses of our children.
struct ChildSignalGuard;

/// The number of guards, since `init` asks from several threads, and the disposition to restore.
static CHILD_SIGNAL_GUARDS: Mutex<(usize, libc::sighandler_t)> = Mutex::new((0, libc::SIG_DFL));

impl ChildSignalGuard {
    fn new() -> Self {
        let (count, inherited) =
            &mut *CHILD_SIGNAL_GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
        if *count == 0 {
            // SAFETY: the default disposition runs no code of ours.
            *inherited = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        }
        *count += 1;
        Self
    }
}

impl Drop for ChildSignalGuard {
    fn drop(&mut self) {
        let (count, inherited) =
            &mut *CHILD_SIGNAL_GUARDS.lock().unwrap_or_else(PoisonError::into_inner);
        *count -= 1;
        if *count == 0 {
            // SAFETY: it is what `signal` returned, and no handler survives the exec that started us.
            unsafe { libc::signal(libc::SIGCHLD, *inherited) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Limits = Limits { time: Duration::from_secs(200), bytes: 1 << 20 };

    fn sh(line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        command
    }

    fn summary(ending: &Ending) -> String {
        match ending {
            Ending::Exited { status, stdout, stderr } => {
                format!("{:?} {} {}", status.code(), stdout.len(), stderr.len())
            }
            Ending::CannotRun(error) => format!("{:?}", error.kind()),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn programs_run_at_once_and_each_has_its_own_ending() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo").display().to_string();
        assert!(sh(&format!("mkfifo {fifo}")).status().unwrap().success());
        let commands = [
            // Neither of these two ends without the other.
            sh(&format!("cat {fifo}")),
            sh(&format!("echo met >{fifo}; exit 3")),
            sh("head -c 1048576 /dev/zero >&2; head -c 1048576 /dev/zero"),
            sh("yes"),
            sh("yes >&2"),
            Command::new("/no/such/program"),
        ];
        let endings: Vec<String> = run_all(commands, AMPLE).iter().map(summary).collect();
        let full = "Some(0) 1048576 1048576";
        let too_much = "TooMuchOutput";
        assert_eq!(endings, ["Some(0) 4 0", "Some(3) 0 0", full, too_much, too_much, "NotFound"]);
    }

    #[test]
    fn the_deadline_stops_a_program_whether_or_not_it_has_closed_its_output() {
        let commands = [sh("sleep 1000"), sh("exec sleep 1000 >&- 2>&-")];
        let endings = run_all(commands, Limits { time: Duration::from_millis(200), ..AMPLE });
        assert_eq!(endings.iter().map(summary).collect::<Vec<_>>(), ["Overdue", "Overdue"]);
    }
}
