//! Several login nodes may run `link` on one shared folder.

use std::os::unix::fs::symlink;

use crate::support::{BINARY, Sandbox};

#[test]
fn several_at_once_all_succeed_and_each_stale_link_is_removed_once() {
    let sandbox = Sandbox::new();
    let expected = sandbox.stdout("slurmwrap link alone >/dev/null; mkdir shared; ls -A alone");
    for number in 0..2000 {
        symlink(BINARY, sandbox.path(&format!("shared/sbatch.old{number}"))).unwrap();
    }
    for name in expected.lines() {
        symlink("/moved/slurmwrap", sandbox.path("shared").join(name)).unwrap();
    }
    let printed = sandbox.stdout("seq 8 | xargs -P8 -I{} slurmwrap link shared");
    let removed = |line: &str| line.rsplit(' ').nth(1).unwrap().parse::<usize>().unwrap();
    assert_eq!(printed.lines().map(removed).sum::<usize>(), 2000, "{printed}");
    assert_eq!(sandbox.stdout("ls -A shared"), expected);
    assert_eq!(sandbox.stdout("find shared -xtype l"), "");
}
