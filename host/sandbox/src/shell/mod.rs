//! From a shell line to the simple commands that it could run. Nothing here knows any program.

mod commands;
mod documents;
mod escapes;
mod words;

use std::cell::Cell;
use std::sync::Once;
use std::{panic, thread};

use countersign_core::hook::Script;

const MAX_BYTES: usize = 1 << 20;
/// How many places in a line may open a nested construct.
const MAX_OPENINGS: usize = 16 * 1024;
/// How deep brackets may seem to nest. The parser backtracks, so depth costs it much time.
const MAX_DEPTH: usize = 64;

/// Generous for one level of the parser in an unoptimised build. It is reserved, and seldom touched.
const STACK_PER_OPENING: usize = 64 * 1024;
/// So few fit on any caller's stack, and ordinary lines are spared a thread.
const FEW_OPENINGS: usize = 4;

/// Parses `line` as Bash would. What is malformed or beyond the bounds leaves the script incomplete.
pub fn parse(line: &str) -> Script {
    if line.len() > MAX_BYTES || apparent_depth(line) > MAX_DEPTH {
        return Script::default();
    }
    // The parser recurses without a limit, and an overflow cannot be caught. Quotes can disguise a
    // line's depth, but it cannot exceed the number of its openings, so the stack is sized by that.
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

/// The parser panics on some malformed lines. That is an answer like any other, so it is not printed.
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

/// This only saves time. The stack is sized by [`openings`], which leaves nothing out.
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
