//! Rust's own start-up would ignore SIGPIPE and reopen closed descriptors, and Slurm would inherit both.

#![no_main]

#[expect(unsafe_code, reason = "the C runtime finds `main` by its name")]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    slurmwrap::main().into()
}
