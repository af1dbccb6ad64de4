//! Edits to a sample. Most are to whole words and lines, so that many get past the outer syntax.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::{Index, select};

/// Bytes that print as a Rust literal would have them.
#[derive(Clone)]
pub struct Input(pub Vec<u8>);

impl fmt::Debug for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "b\"{}\"", self.0.escape_ascii())
    }
}

/// What parsers trip on.
#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", " ", "\n", "\r", "\t", "\0", "é", "🔧", "İ", "\u{202E}", "\u{FEFF}",
    "0", "-1", "00", "1.5", "1e999999999", "4294967296", "99999999999999999999999999999999999999999",
    "null", "true", "nan", "[]", "{}", "[[]]", "\"\"", "{a}", "{}}", "a.b[]", ".", "..", "/", "%", "%2e",
    "\\", "\\\\", "\\u", "\\ud83d", "\\x", "\\777", "\"", "'", "`", "(", ")", "[", "]", "{", "}",
    "*", "?", "#", ":", ",", "=", "|", "&", ";", "~", "$", "$(", "${", "$'", "$((", "<<", "<<A\n", "{1..9}",
];

#[derive(Clone, Debug)]
enum Edit {
    /// A word becomes another of the sample's.
    Exchange(Index),
    /// A word becomes this.
    Replace(&'static str),
    /// This follows a word, so many times.
    Insert(&'static str, usize),
    DropLine,
    /// A line is copied to before another.
    CopyLine(Index),
    SetByte(u8),
    DropBytes(usize),
    RepeatBytes(usize, usize),
    Truncate,
}

/// One of the `samples`, after one to four edits.
pub fn mutants(samples: &[impl AsRef<[u8]>]) -> impl Strategy<Value = Input> {
    let times = || prop_oneof![9 => Just(1), 1 => 2..300_usize];
    let edit = prop_oneof![
        6 => any::<Index>().prop_map(Edit::Exchange),
        5 => select(AWKWARD).prop_map(Edit::Replace),
        5 => (select(AWKWARD), times()).prop_map(|(text, times)| Edit::Insert(text, times)),
        2 => Just(Edit::DropLine),
        1 => any::<Index>().prop_map(Edit::CopyLine),
        2 => any::<u8>().prop_map(Edit::SetByte),
        1 => (1..16_usize).prop_map(Edit::DropBytes),
        1 => (1..16_usize, times()).prop_map(|(count, times)| Edit::RepeatBytes(count, times)),
        1 => Just(Edit::Truncate),
    ];
    let edits = |count| prop::collection::vec((any::<Index>(), edit.clone()), count);
    let samples = Vec::from_iter(samples.iter().map(|it| it.as_ref().to_vec()));
    (select(samples), prop_oneof![edits(1..2), edits(2..5)]).prop_map(|(mut bytes, edits)| {
        edits.into_iter().for_each(|(place, edit)| edit.apply(place, &mut bytes));
        Input(bytes)
    })
}

impl Edit {
    fn apply(self, place: Index, bytes: &mut Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let at = place.index(bytes.len());
        let stretch = |count: usize| at..bytes.len().min(at + count);
        let word = |place: Index| around(bytes, place, |it| it.is_ascii_alphanumeric());
        let line = |place: Index| around(bytes, place, |it| it != b'\n');
        let (range, new) = match self {
            Self::Exchange(other) => (word(place), bytes[word(other)].to_vec()),
            Self::Replace(text) => (word(place), text.into()),
            Self::Insert(text, times) => {
                (word(place).end..word(place).end, text.repeat(times).into())
            }
            Self::DropLine => (line(place), Vec::new()),
            Self::CopyLine(other) => {
                (line(other).start..line(other).start, [&bytes[line(place)], b"\n"].concat())
            }
            Self::SetByte(byte) => (stretch(1), vec![byte]),
            Self::DropBytes(count) => (stretch(count), Vec::new()),
            Self::RepeatBytes(count, times) => (at..at, bytes[stretch(count)].repeat(times)),
            Self::Truncate => (at..bytes.len(), Vec::new()),
        };
        bytes.splice(range, new);
    }
}

/// The run of bytes that `belong` which holds `place`, or else the next.
fn around(bytes: &[u8], place: Index, belongs: fn(u8) -> bool) -> std::ops::Range<usize> {
    let from = |at: usize, wanted| {
        bytes[at..].iter().position(|&it| belongs(it) == wanted).map_or(bytes.len(), |it| at + it)
    };
    let inside = from(place.index(bytes.len()), true);
    let start = bytes[..inside].iter().rposition(|&it| !belongs(it)).map_or(0, |it| it + 1);
    start..from(inside, false)
}
