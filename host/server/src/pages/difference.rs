//! A long text's change, as what it removes and what it adds.

use askama::Template;
use askama::filters::HtmlSafe;
use similar::{Algorithm, DiffTag, DiffableStr, capture_diff_slices};

use super::words::Text;

/// The most lines or words of each text that are compared at once. The work grows with its square.
const WINDOW: usize = 300;
/// How many unchanged words and spaces stay in view beside a change, and at most how many bytes.
const MARGIN: usize = 16;
const MARGIN_BYTES: usize = 160;

#[derive(Template)]
#[template(path = "difference.html")]
pub(super) struct Difference {
    pieces: Vec<Piece>,
    /// How many characters it removes or rewrites.
    pub(super) removed: usize,
}

impl HtmlSafe for Difference {}

enum Piece {
    Kept(Text),
    Removed(Text),
    Added(Text),
    /// This many unchanged characters.
    Skipped(usize),
}

/// A stretch of the old text, and what stands in its place in the new one.
type Stretch = (String, String);

impl Difference {
    pub(super) fn of(old: &str, new: &str) -> Self {
        let by_line = compare(&old.tokenize_lines(), &new.tokenize_lines());
        let by_word = by_line.iter().flat_map(|(old, new)| {
            compare(&old.as_str().tokenize_unicode_words(), &new.as_str().tokenize_unicode_words())
        });
        let stretches = joined(by_word);
        let mut pieces = Vec::new();
        for (index, (old, new)) in stretches.iter().enumerate() {
            if old == new {
                pieces.extend(abridged(old, index > 0, index + 1 < stretches.len()));
                continue;
            }
            pieces.extend((!old.is_empty()).then(|| Piece::Removed(old.as_str().into())));
            pieces.extend((!new.is_empty()).then(|| Piece::Added(new.as_str().into())));
        }
        let changed = stretches.iter().filter(|(old, new)| old != new);
        Self { pieces, removed: changed.map(|(old, _)| old.chars().count()).sum() }
    }
}

/// Compares a window at a time, so that the work grows only in step with the text.
fn compare(old: &[&str], new: &[&str]) -> Vec<Stretch> {
    let kept = |tokens: &[&str]| (tokens.concat(), tokens.concat());
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ((head, old), new) = (old.split_at(start), &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let ((mut old, tail), mut new) = (old.split_at(old.len() - end), &new[..new.len() - end]);

    let mut stretches = vec![kept(head)];
    while !old.is_empty() || !new.is_empty() {
        let (left, right) = (&old[..old.len().min(WINDOW)], &new[..new.len().min(WINDOW)]);
        let operations = capture_diff_slices(Algorithm::Myers, left, right);
        let (mut from, mut to) = (0, 0);
        for (index, operation) in operations.iter().enumerate() {
            // A change at the window's edge may match what follows, so the next window has it again.
            let is_at_edge = index + 1 == operations.len() && operation.tag() != DiffTag::Equal;
            if is_at_edge && from + to >= WINDOW / 2 {
                break;
            }
            let removed = &left[from..from + operation.old_range().len()];
            let added = &right[to..to + operation.new_range().len()];
            stretches.push((removed.concat(), added.concat()));
            (from, to) = (from + removed.len(), to + added.len());
        }
        (old, new) = (&old[from..], &new[to..]);
    }
    stretches.push(kept(tail));
    stretches
}

/// Joins neighbours of one kind, and changes that only a space divides, so that a rewritten phrase
/// reads as one.
fn joined(stretches: impl Iterator<Item = Stretch>) -> Vec<Stretch> {
    let mut all = Vec::<(bool, Stretch)>::new();
    for (old, new) in stretches.filter(|(old, new)| !old.is_empty() || !new.is_empty()) {
        let is_kept = old == new;
        let gap = all.len() > 1 && !is_kept && all.last().is_some_and(|it| it.0 && it.1.0 == " ");
        let gap = if gap { all.pop().map(|it| it.1.0) } else { None }.unwrap_or_default();
        match all.last_mut().filter(|last| last.0 == is_kept) {
            Some((_, last)) => {
                last.0.extend([gap.as_str(), &old]);
                last.1.extend([gap.as_str(), &new]);
            }
            None => all.push((is_kept, (old, new))),
        }
    }
    all.into_iter().map(|it| it.1).collect()
}

/// Unchanged text, without what is far from the change before it and the one after it.
fn abridged(text: &str, follows_one: bool, precedes_one: bool) -> Vec<Piece> {
    fn margin<'a>(words: impl Iterator<Item = &'a &'a str>) -> usize {
        let ends = words.take(MARGIN).scan(0, |bytes, word| {
            *bytes += word.len();
            Some(*bytes)
        });
        ends.take_while(|&bytes| bytes <= MARGIN_BYTES).last().unwrap_or(0)
    }
    let words = text.tokenize_unicode_words();
    let from = if follows_one { margin(words.iter()) } else { 0 };
    let to = text.len() - if precedes_one { margin(words.iter().rev()) } else { 0 };
    if to < from + MARGIN_BYTES {
        return vec![Piece::Kept(text.into())];
    }
    let skipped = Piece::Skipped(text[from..to].chars().count());
    vec![Piece::Kept(text[..from].into()), skipped, Piece::Kept(text[to..].into())]
}
