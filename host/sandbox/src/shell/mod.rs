//! Parses a shell line into the simple commands that it could run. No program is special-cased.

mod commands;
mod documents;
mod escapes;
mod words;

use std::cell::Cell;
use std::sync::Once;
use std::{panic, thread};

use countersign_core::hook::Script;

const MAX_BYTES: usize = 1 << 20;
/// The most tokens in a line that may open a nested construct.
const MAX_OPENINGS: usize = 16 * 1024;
/// The maximum apparent bracket depth. The parser backtracks, so deep nesting is slow.
const MAX_DEPTH: usize = 64;

/// Stack bytes per parser level, generous even for a debug build. Reserved, but seldom touched.
const STACK_PER_OPENING: usize = 64 * 1024;
/// Up to this many openings fit on any caller's stack, so ordinary lines need no extra thread.
const FEW_OPENINGS: usize = 4;

/// Parses `line` as Bash would. Malformed or over-limit input gives an incomplete script.
pub fn parse(line: &str) -> Script {
    if line.len() > MAX_BYTES || apparent_depth(line) > MAX_DEPTH {
        return Script::default();
    }
    // The parser recurses without limit, and a stack overflow cannot be caught. Quotes can disguise
    // a line's depth, but depth never exceeds the number of openings, so that sizes the stack.
    let script = match openings(line) {
        ..=FEW_OPENINGS => catching_panics(line),
        count @ ..=MAX_OPENINGS => thread::scope(|scope| {
            let roomy = thread::Builder::new().stack_size((count + 16) * STACK_PER_OPENING);
            roomy.spawn_scoped(scope, || catching_panics(line)).ok()?.join().ok()?
        }),
        _ => None,
    };
    script.unwrap_or_default()
}

/// The parser panics on some malformed lines. Treats that as a parse failure, and prints nothing.
fn catching_panics(line: &str) -> Option<Script> {
    thread_local!(static IS_PARSING: Cell<bool> = const { Cell::new(false) });
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_PARSING.get() {
                report(info);
            }
        }));
    });
    IS_PARSING.set(true);
    let script = panic::catch_unwind(|| commands::of(line));
    IS_PARSING.set(false);
    script.ok()
}

fn openings(line: &str) -> usize {
    const KEYWORDS: [&str; 7] = ["if", "for", "while", "until", "case", "coproc", "function"];
    let joined = line.replace("\\\n", "");
    let words = joined.split(|it: char| !it.is_ascii_alphabetic());
    // A long `[[ a && b && … ]]` is a deep tree too.
    let signs: &[u8] = if joined.contains("[[") { b"({[`!&|" } else { b"({[`!" };
    words.filter(|word| KEYWORDS.contains(word)).count()
        + line.bytes().filter(|byte| signs.contains(byte)).count()
}

/// A heuristic that only bounds parse time. Stack safety relies on [`openings`].
fn apparent_depth(line: &str) -> usize {
    let line = documents::without_quoted(line);
    let depths = line.bytes().scan(0_usize, |depth, byte| {
        match byte {
            b'(' | b'{' => *depth += 1,
            b')' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
