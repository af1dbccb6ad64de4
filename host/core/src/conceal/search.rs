//! Finds values in a sentence by their letters and digits alone, whatever their case, accents and
//! punctuation.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use deunicode::deunicode_char;

use super::escapes::{self, Placed};

/// Shorter values match only whole words, so that `art` is not found in `start`.
const MIN_INSIDE_A_WORD: usize = 8;

/// Upper-case codes up to this length match only in upper case, so `IS` is not found in `it is`.
const MAX_CODE: usize = 3;

/// Dates of up to this many digits match only with separators, so `2/3/80` is not found in `2380`.
const MAX_SHORT_DATE: usize = 5;

/// Long values match by any substring of this length, since a message may quote only a part.
const PIECE: usize = 16;

/// The letters and digits of a text, folded.
#[derive(Default)]
pub(super) struct Letters {
    letters: Vec<char>,
    /// Each letter's byte range in the text.
    bytes: Vec<Range<usize>>,
    /// Whether a word begins at each.
    begins_a_word: Vec<bool>,
    is_capital: Vec<bool>,
}

impl Letters {
    pub(super) fn of(text: impl IntoIterator<Item = Placed>) -> Self {
        let mut this = Self::default();
        let mut previous = ' ';
        for (bytes, character) in text {
            for (index, letter) in fold(character).enumerate() {
                this.letters.push(letter);
                this.bytes.push(bytes.clone());
                this.begins_a_word.push(index == 0 && !is_one_word(previous, character));
                this.is_capital.push(character.is_uppercase());
            }
            previous = character;
        }
        this
    }

    /// Replaces each run of `picked` letters with `mark`. `text` must be the source of `self`.
    pub(super) fn replace(&self, text: &str, picked: &[bool], mark: &str) -> String {
        let (mut replaced, mut end, mut is_in_a_run) = (String::new(), 0, false);
        for (bytes, &is_picked) in self.bytes.iter().zip(picked) {
            if is_picked && !is_in_a_run {
                replaced.extend([text.get(end..bytes.start).unwrap_or_default(), mark]);
            }
            if is_picked {
                end = bytes.end;
            }
            is_in_a_run = is_picked;
        }
        replaced + text.get(end..).unwrap_or_default()
    }

    fn is_boundary(&self, index: usize) -> bool {
        self.begins_a_word.get(index).copied().unwrap_or(true)
    }

    /// The letters in `range`, each with whether a word begins at it.
    fn parts(&self, range: Range<usize>) -> Vec<(char, bool)> {
        range.filter_map(|at| Some((*self.letters.get(at)?, self.is_boundary(at)))).collect()
    }

    fn are_capitals(&self, range: Range<usize>) -> bool {
        self.is_capital.get(range).is_some_and(|all| !all.contains(&false))
    }
}

/// Folds a cased letter to lower-case ASCII, since a change of case can lose an accent
/// or change the letters: `Straße` is `STRASSE`.
fn fold(character: char) -> impl Iterator<Item = char> {
    let each = character.to_lowercase().filter(|it| it.is_alphanumeric());
    each.flat_map(|letter| {
        let plain = deunicode_char(letter).filter(|plain| {
            letter.is_lowercase() && plain.contains(|it: char| it.is_ascii_alphanumeric())
        });
        let ascii = plain.unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
        ascii.map(|it| it.to_ascii_lowercase()).chain(plain.is_none().then_some(letter))
    })
}

/// Scripts that have no case often have no spaces either, so each of their letters is a word.
fn is_one_word(left: char, right: char) -> bool {
    let is_cased = |it: char| it.is_lowercase() || it.is_uppercase();
    (left.is_numeric() && right.is_numeric()) || (is_cased(left) && is_cased(right))
}

/// Values to look for.
#[derive(Default)]
pub(super) struct Phrases {
    codes: HashSet<Vec<char>>,
    parted: HashSet<Vec<(char, bool)>>,
    short: HashSet<Vec<char>>,
    long: HashSet<Vec<char>>,
}

impl Phrases {
    pub(super) fn add(&mut self, value: &str) {
        let letters: Vec<char> = value.chars().flat_map(fold).collect();
        let is_date = value.split('/').count() == 3 && letters.iter().all(char::is_ascii_digit);
        if is_date && letters.len() <= MAX_SHORT_DATE {
            self.parted.insert(Letters::of(escapes::literal(value)).parts(0..letters.len()));
            return;
        }
        let phrases = match letters.len() {
            ..=MAX_CODE if value.chars().all(char::is_uppercase) => &mut self.codes,
            ..PIECE => &mut self.short,
            _ => &mut self.long,
        };
        phrases.insert(letters);
    }

    pub(super) fn find_in(&self, text: &Letters) -> Matches {
        let mut ends = vec![0; text.letters.len()];
        for length in 1..PIECE {
            for ((start, run), end) in text.letters.windows(length).enumerate().zip(&mut ends) {
                let is_whole = text.is_boundary(start) && text.is_boundary(start + length);
                let is_found = || {
                    self.short.contains(run)
                        || (text.are_capitals(start..start + length) && self.codes.contains(run))
                        || (length <= MAX_SHORT_DATE
                            && self.parted.contains(&text.parts(start..start + length)))
                };
                if (is_whole || length >= MIN_INSIDE_A_WORD) && is_found() {
                    *end = start + length;
                }
            }
        }
        let mut pieces: HashMap<_, _> = text.letters.windows(PIECE).map(|it| (it, false)).collect();
        for piece in self.long.iter().flat_map(|value| value.windows(PIECE)) {
            if let Some(is_quoted) = pieces.get_mut(piece) {
                *is_quoted = true;
            }
        }
        for ((start, piece), end) in text.letters.windows(PIECE).enumerate().zip(&mut ends) {
            if pieces.get(piece) == Some(&true) {
                *end = start + PIECE;
            }
        }
        Matches(ends)
    }
}

/// For each letter of a text, the end of the longest match that starts there, or 0.
pub(super) struct Matches(Vec<usize>);

impl Matches {
    /// Drops each match that lies within one of `others`.
    pub(super) fn remove_within(&mut self, others: &Self) {
        for (end, reach) in self.0.iter_mut().zip(others.reach()) {
            if *end <= reach {
                *end = 0;
            }
        }
    }

    /// For each letter, whether a match covers it.
    pub(super) fn covered(&self) -> Vec<bool> {
        self.reach().enumerate().map(|(index, reach)| index < reach).collect()
    }

    /// For each letter, the furthest end of the matches that start there or before.
    fn reach(&self) -> impl Iterator<Item = usize> {
        self.0.iter().scan(0, |reach, &end| {
            *reach = end.max(*reach);
            Some(*reach)
        })
    }
}
