//! Typo detection for names. A "slip" is one edit: an insertion, deletion, substitution or swap.
//!
//! A match can block calls or reject a configuration, so this is stricter than "did you mean".

use countersign_core::policy::{Reserved, matches_pattern};

/// Shorter names are within one edit of too many others.
const MIN_LETTERS: usize = 4;

/// Names at least this long may differ by two edits.
const LONG_NAME_LETTERS: usize = 10;

/// A shorter `*…*` pattern is within one edit of too many names, as `*user*` is of `closeRecords`.
const MIN_LETTERS_BETWEEN_STARS: usize = 6;

/// Whether `name` matches `pattern`, ignoring case, as in the standard policy.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    matches_pattern(&pattern.to_lowercase(), &name.to_lowercase())
}

/// Whether the two differ at most in case and separators.
pub(super) fn is_respelling(written: &str, name: &str) -> bool {
    fold(written) == fold(name)
}

/// Whether `written`, a name or a pattern, is within one edit of `name`.
pub(super) fn is_slip(written: &str, name: &str) -> bool {
    is_within(1, written, name)
}

/// Like [`is_slip`], but allows two edits in a long name.
pub(super) fn is_near(written: &str, name: &str) -> bool {
    is_within(if letters(written) < LONG_NAME_LETTERS { 1 } else { 2 }, written, name)
}

/// Whether the names differ only in a two-letter first or last word, as `sales_uk` and `sales_us`.
pub(super) fn differ_in_a_code(one: &str, other: &str) -> bool {
    let is_separator = |it: char| !it.is_alphanumeric();
    let first = |name| str::split_once(name, is_separator);
    let last = |name| str::rsplit_once(name, is_separator).map(|(rest, code)| (code, rest));
    let mut ends = [first(one).zip(first(other)), last(one).zip(last(other))].into_iter().flatten();
    ends.any(|((code, rest), (other_code, other_rest))| {
        [code, other_code].map(letters) == [2, 2]
            && !is_respelling(code, other_code)
            && rest == other_rest
    })
}

/// How many letters and digits `name` has.
pub(super) fn letters(name: &str) -> usize {
    name.chars().filter(|it| it.is_alphanumeric()).count()
}

fn is_within(slips: usize, written: &str, name: &str) -> bool {
    let (is_pattern, lengths) = (written.contains('*'), [written, name].map(letters));
    if !is_pattern && lengths[0].abs_diff(lengths[1]) > slips {
        return false;
    }
    if written.starts_with('*') && written.ends_with('*') && lengths[0] < MIN_LETTERS_BETWEEN_STARS
    {
        return Reserved { patterns: [written.into()].into(), ..Reserved::default() }.holds(name);
    }
    let length = if is_pattern { lengths[0] } else { lengths[0].max(lengths[1]) };
    match distance(&fold(written), &fold(name)) {
        0 => true,
        found => {
            found <= slips && length >= MIN_LETTERS && (is_pattern || !are_siblings(written, name))
        }
    }
}

/// Whether the names have different numbers or one-letter words, as `tier1` and `tier2` do.
fn are_siblings(one: &str, other: &str) -> bool {
    let marks = |name: &str| {
        let words = name.split(|it: char| !it.is_alphanumeric());
        let single = words.filter(|word| word.chars().count() == 1).flat_map(str::chars);
        let digits = name.chars().filter(|it| it.is_numeric());
        String::from_iter(single.filter(|it| it.is_alphabetic()).chain(digits)).to_lowercase()
    };
    let (one, other) = (marks(one), marks(other));
    one != other && !one.is_empty() && !other.is_empty()
}

fn fold(name: &str) -> Vec<char> {
    let kept = name.chars().filter(|it| it.is_alphanumeric() || *it == '*');
    kept.flat_map(char::to_lowercase).collect()
}

/// The optimal string alignment distance from `pattern` to `name`, where `*` matches any run of
/// characters at no cost.
fn distance(pattern: &[char], name: &[char]) -> usize {
    let mut above: Vec<usize> = (0..=name.len()).collect();
    let mut two_above = above.clone();
    for (i, &wanted) in pattern.iter().enumerate() {
        let mut row = vec![above[0] + usize::from(wanted != '*')];
        for (j, &found) in name.iter().enumerate() {
            let (skip, extra) = (above[j + 1], row[j]);
            let is_swap = i > 0 && j > 0 && pattern[i - 1] == found && name[j - 1] == wanted;
            let edit = (skip.min(extra) + 1).min(above[j] + usize::from(wanted != found));
            row.push(match wanted {
                '*' => skip.min(extra),
                _ if is_swap => edit.min(two_above[j - 1] + 1),
                _ => edit,
            });
        }
        two_above = std::mem::replace(&mut above, row);
    }
    above[name.len()]
}
