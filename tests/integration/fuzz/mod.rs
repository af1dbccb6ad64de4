//! Fuzz targets for the parsers that this project wrote: seeded mutations of real samples.
//!
//! Nothing here is guided by coverage, so it runs on a stable compiler and in the one test binary.
//! The seed and the number of inputs are set as for the [properties](crate::properties).

mod files;
mod hook;
mod messages;
mod mutation;

use std::cell::Cell;
use std::io::{self, Write};
use std::panic::catch_unwind;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, process, thread};

use self::mutation::{Input, mutants};
use crate::properties::for_any;

/// No input is anywhere near this slow, unless it would never end.
const HANG: Duration = Duration::from_secs(120);

/// Gives `target` each sample, and then so many mutants of them. It may neither panic nor hang.
///
/// `target` says whether its parser accepted the input. It must accept every sample, some mutants
/// and not all, or else the inputs never reached what they were meant for.
#[track_caller]
fn fuzz(cases: u32, samples: &[impl AsRef<[u8]>], target: impl Fn(&[u8]) -> bool) {
    for sample in samples.iter().map(AsRef::as_ref) {
        assert!(target(sample), "a sample is refused: {:?}", Input(sample.into()));
    }
    let outcomes = [Cell::new(0), Cell::new(0)];
    for_any(cases, mutants(samples), |input| {
        outcomes[usize::from(watched(&input, &target))].update(|it| it + 1);
    });
    let [refused, accepted] = outcomes.map(Cell::into_inner);
    println!("{accepted} mutants were accepted, and {refused} refused");
    assert!(accepted > 0 && refused > 0);
}

/// A hang or an overflow of the stack ends the whole process, and leaves its input in a file.
fn watched(input: &Input, target: impl Fn(&[u8]) -> bool) -> bool {
    let name = format!("{}.input", thread::current().name().unwrap().replace("::", "-"));
    let kept = &Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(kept, &input.0).unwrap();
    let (running, ended) = mpsc::channel::<()>();
    let accepted = thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(HANG) == Err(RecvTimeoutError::Timeout) {
                // What `eprintln!` writes is captured, and would be lost.
                let _ = writeln!(io::stderr(), "a fuzz target hangs on {}", kept.display());
                process::abort();
            }
        });
        let _running = running;
        target(&input.0)
    });
    fs::remove_file(kept).unwrap();
    accepted
}

#[test]
fn a_panic_that_one_kind_of_input_causes_is_found_and_told() {
    let target = |input: &[u8]| {
        assert!(!input.contains(&0), "a planted fault");
        true
    };
    let failure = catch_unwind(|| fuzz(2000, &["name = \"value\""], target));
    let told = failure.unwrap_err().downcast::<String>().unwrap();
    assert!(told.contains("a planted fault") && told.contains(r"\x00"), "{told}");
}
