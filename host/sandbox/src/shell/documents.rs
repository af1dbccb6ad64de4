//! Here-documents inside `$(…)`, which is how agents write commit messages.
//!
//! The word parser does not support them, so a stray quote or bracket in one makes it misplace the
//! end of the substitution. It is therefore given a copy with their punctuation blanked out.

use std::ops::Range;

use brush_parser::ParserOptions;
use brush_parser::word::{self, WordPiece, WordPieceWithSource};

/// Parses `source` into pieces. Their text may be blanked, so read substitutions from `source`.
pub(super) fn pieces(source: &str, options: &ParserOptions) -> Option<Vec<WordPieceWithSource>> {
    let bodies = bodies(source);
    if !bodies.is_empty() {
        let mut blanked = source.to_owned();
        for body in &bodies {
            let text = source.get(body.clone())?.replace(|it: char| it.is_ascii_punctuation(), "_");
            blanked.replace_range(body.clone(), &text);
        }
        // Outside a substitution it is not a here-document, and blanking could hide a command.
        let pieces = word::parse(&blanked, options).ok();
        if pieces.as_ref().is_some_and(|it| bodies.iter().all(|body| is_substituted(body, it))) {
            return pieces;
        }
    }
    word::parse(source, options).ok()
}

/// Removes the body of each apparent here-document with a quoted delimiter, which expands nothing.
pub(super) fn without_quoted(source: &str) -> String {
    let (mut kept, mut at) = (String::new(), 0);
    for body in bodies(source) {
        let before = source.get(at..body.start).unwrap_or_default();
        let end = before.rsplit("<<").next().unwrap_or_default().trim_start_matches(['-', ' ']);
        kept.push_str(before);
        at = if end.starts_with(['\'', '"', '\\']) { body.end } else { body.start };
    }
    kept + source.get(at..).unwrap_or_default()
}

/// The byte range of each apparent here-document's body.
fn bodies(source: &str) -> Vec<Range<usize>> {
    let (mut found, mut open, mut at) = (Vec::new(), None::<(&str, usize)>, 0);
    for line in source.split_inclusive('\n') {
        match open {
            Some((end, start)) if line.trim_start_matches('\t').trim_end_matches('\n') == end => {
                found.push(start..at);
                open = None;
            }
            Some(_) => {}
            None => open = delimiter(line).map(|end| (end, at + line.len())),
        }
        at += line.len();
    }
    found
}

fn delimiter(line: &str) -> Option<&str> {
    let after = line.split_once("<<")?.1.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let name = after.split(|it: char| !it.is_alphanumeric() && !"_-.".contains(it)).next();
    name.filter(|name| !name.is_empty())
}

fn is_substituted(body: &Range<usize>, pieces: &[WordPieceWithSource]) -> bool {
    pieces.iter().any(|it| match &it.piece {
        WordPiece::DoubleQuotedSequence(inner) => is_substituted(body, inner),
        WordPiece::CommandSubstitution(_) => it.start_index < body.start && body.end < it.end_index,
        _ => false,
    })
}
