#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| slurmwrap::fuzzing::site_file(input));
