//! A long text's change, as what it removes and what it adds.

use askama::Template;
use askama::filters::HtmlSafe;
use similar::{Algorithm, DiffTag, DiffableStr, capture_diff_slices};

use super::words::Text;

/// The most lines or words that are compared at once, since the work grows with their square. More
/// are shown as removed and added whole.
const MAX_TOKENS: usize = 1500;
/// How many unchanged words and spaces stay in view beside a change, and at most how many bytes.
const MARGIN: usize = 16;
const MARGIN_BYTES: usize = 160;

#[derive(Template)]
#[template(path = "difference.html")]
pub(super) struct Difference {
    pieces: Vec<Piece>,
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
            compare(&old.as_str().tokenize_words(), &new.as_str().tokenize_words())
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
        Self { pieces }
    }
}

fn compare(old: &[&str], new: &[&str]) -> Vec<Stretch> {
    let start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ((head, old), new) = (old.split_at(start), &new[start..]);
    let end = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let ((old, tail), new) = (old.split_at(old.len() - end), &new[..new.len() - end]);

    let mut stretches = vec![(head.concat(), head.concat())];
    if old.len() + new.len() > MAX_TOKENS {
        stretches.push((old.concat(), new.concat()));
    } else {
        for operation in capture_diff_slices(Algorithm::Myers, old, new) {
            let (tag, from, to) = operation.as_tag_tuple();
            let from = if tag == DiffTag::Insert { String::new() } else { old[from].concat() };
            let to = if tag == DiffTag::Delete { String::new() } else { new[to].concat() };
            stretches.push((from, to));
        }
    }
    stretches.push((tail.concat(), tail.concat()));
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
    let words = text.tokenize_words();
    let from = if follows_one { margin(words.iter()) } else { 0 };
    let to = text.len() - if precedes_one { margin(words.iter().rev()) } else { 0 };
    if to < from + MARGIN_BYTES {
        return vec![Piece::Kept(text.into())];
    }
    let skipped = Piece::Skipped(text[from..to].chars().count());
    vec![Piece::Kept(text[..from].into()), skipped, Piece::Kept(text[to..].into())]
}
