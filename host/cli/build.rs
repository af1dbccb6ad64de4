//! Links the programs so that they start sooner, since the hook starts one at every tool call.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // What this machine says of its libraries holds for no other.
    let target = env::var("TARGET").unwrap_or_default();
    if env::var("HOST").as_ref() != Ok(&target) || !target.ends_with("linux-gnu") {
        return;
    }
    // Unpacked, the relocations are 1.7 MB to read each time.
    if glibc() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // The unwinder is all that would be taken from libgcc_s, which is then not loaded at all.
    if has_static_unwinder() {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}

/// This machine's version of the GNU C library.
fn glibc() -> Option<(u32, u32)> {
    let said = ask("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = said.strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// A compiler that cannot find a library gives its bare name back.
fn has_static_unwinder() -> bool {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    ask(&linker, "-print-file-name=libgcc_eh.a").is_some_and(|path| Path::new(&path).is_absolute())
}

fn ask(program: &str, question: &str) -> Option<String> {
    let said = Command::new(program).arg(question).output().ok()?.stdout;
    Some(str::from_utf8(&said).ok()?.trim().into())
}
