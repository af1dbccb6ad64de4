//! Linker options that cut startup time, since the hook starts a process for every tool call.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The probes below describe the build machine, so skip them when cross-compiling.
    let target = env::var("TARGET").unwrap_or_default();
    if env::var("HOST").as_ref() != Ok(&target) || !target.ends_with("linux-gnu") {
        return;
    }
    // Unpacked relocations would add 1.7 MB to read at each start.
    if glibc() >= Some((2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // Linking the unwinder statically avoids loading libgcc_s, which nothing else needs.
    if has_static_unwinder() {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let said = ask("getconf", "GNU_LIBC_VERSION")?;
    let mut numbers = said.strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// The compiler prints an absolute path if it finds the library, and the bare name otherwise.
fn has_static_unwinder() -> bool {
    let linker = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    ask(&linker, "-print-file-name=libgcc_eh.a").is_some_and(|path| Path::new(&path).is_absolute())
}

fn ask(program: &str, question: &str) -> Option<String> {
    let said = Command::new(program).arg(question).output().ok()?.stdout;
    Some(str::from_utf8(&said).ok()?.trim().into())
}
