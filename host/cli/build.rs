//! Packs the program's relocations where the C library can read them so.
//!
//! The hook starts this program at every tool call, and unpacked they are 1.7 MB to read each time.

use std::env;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("HOST") == env::var("TARGET") && glibc() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

/// This machine's version of the GNU C library, if the program is linked with that.
fn glibc() -> Option<(u32, u32)> {
    env::var("TARGET").ok().filter(|target| target.ends_with("linux-gnu"))?;
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
