//! Splits a shell word into parts, and walks the commands that it substitutes.

use brush_parser::word::{
    self, BraceExpressionMember as Member, BraceExpressionOrText as Braced, Parameter,
    ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource,
};
use countersign_core::hook::{Part, PartKind, Word};

use super::commands::Walk;
use super::{documents, escapes};

/// A word whose braces expand to more words than this is treated as unknown.
const MAX_EXPANSIONS: usize = 256;

impl Walk {
    /// The words that `source` becomes when its braces are expanded.
    pub fn words(&mut self, source: &str) -> Vec<Word> {
        let has_list = source.contains('{') && (source.contains(',') || source.contains(".."));
        let braced = has_list.then(|| word::parse_brace_expansions(source, &self.options).ok());
        match braced.flatten().flatten().as_deref().map(expand) {
            None => vec![self.word(source)],
            Some(Some(sources)) => sources.iter().map(|source| self.word(source)).collect(),
            Some(None) => {
                self.word(source);
                vec![unknown(source)]
            }
        }
    }

    pub fn word(&mut self, source: &str) -> Word {
        let pieces = documents::pieces(source, &self.options);
        self.parts(source, pieces, false)
    }

    /// A here-document, in which quotes are plain text.
    pub fn document(&mut self, source: &str) -> Word {
        let pieces = word::parse_heredoc(source, &self.options).ok();
        self.parts(source, pieces, true)
    }

    /// Finds the commands that are substituted anywhere in `source`.
    pub fn search(&mut self, source: &str) {
        if source.contains("$(") || source.contains('`') {
            self.deeper(|walk| drop(walk.document(source)));
        }
    }

    fn parts(
        &mut self,
        source: &str,
        pieces: Option<Vec<WordPieceWithSource>>,
        quoted: bool,
    ) -> Word {
        let Some(pieces) = pieces else {
            self.gave_up = true;
            return unknown(source);
        };
        let mut word = Word::new();
        self.gather(source, pieces, quoted, &mut word);
        word
    }

    fn gather(
        &mut self,
        source: &str,
        pieces: Vec<WordPieceWithSource>,
        quoted: bool,
        word: &mut Word,
    ) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = source.get(start_index..end_index).unwrap_or_default();
            let (kind, text, quoted) = match piece {
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.gather(source, inner, true, word);
                    continue;
                }
                WordPiece::Text(text) => (PartKind::Text, text, quoted),
                WordPiece::SingleQuotedText(text) => (PartKind::Text, text, true),
                WordPiece::EscapeSequence(text) => {
                    (PartKind::Text, text.chars().skip(1).filter(|it| *it != '\n').collect(), true)
                }
                WordPiece::AnsiCQuotedText(text) => match escapes::decode(&text) {
                    Some(text) => (PartKind::Text, text, true),
                    None => (PartKind::Unknown, written.into(), true),
                },
                WordPiece::TildeExpansion(tilde) => match tilde {
                    TildeExpr::Home => (PartKind::Home, String::new(), true),
                    TildeExpr::UserHome(user) => (PartKind::Home, user, true),
                    TildeExpr::WorkingDir => (PartKind::Variable, "PWD".into(), true),
                    _ => (PartKind::Unknown, written.into(), true),
                },
                WordPiece::CommandSubstitution(parsed) => {
                    let line = written.get(2..2 + parsed.len()).unwrap_or(&parsed);
                    self.substitution(line);
                    (PartKind::Output, line.into(), quoted)
                }
                WordPiece::BackquotedCommandSubstitution(line) => {
                    self.substitution(&line);
                    (PartKind::Output, line, quoted)
                }
                WordPiece::ArithmeticExpression(sum) => {
                    self.search(&sum.value);
                    (PartKind::Number, written.into(), quoted)
                }
                WordPiece::ParameterExpansion(expression) => {
                    self.search(written.get(1..).unwrap_or_default());
                    let (kind, text) = parameter(expression, written);
                    // Quotes do not keep `$@` or a whole array in one word.
                    (kind, text, quoted && !(kind == PartKind::Unknown && written.contains('@')))
                }
            };
            match word.last_mut() {
                Some(last)
                    if (last.kind, kind, last.quoted)
                        == (PartKind::Text, PartKind::Text, quoted) =>
                {
                    last.text.push_str(&text);
                }
                _ => word.push(Part { kind, text, quoted }),
            }
        }
    }
}

fn parameter(expression: ParameterExpr, written: &str) -> (PartKind, String) {
    use ParameterExpr::{IndicateErrorIfNullOrUnset as Required, Parameter as Plain};
    use SpecialParameter::{
        LastBackgroundProcessId, LastExitStatus, PositionalParameterCount, ProcessId,
    };
    match expression {
        Plain { parameter, indirect: false } | Required { parameter, indirect: false, .. } => {
            match parameter {
                Parameter::Named(name) => (PartKind::Variable, name),
                Parameter::Special(
                    LastBackgroundProcessId | LastExitStatus | PositionalParameterCount | ProcessId,
                ) => (PartKind::Number, written.into()),
                _ => (PartKind::Unknown, written.into()),
            }
        }
        ParameterExpr::ParameterLength { .. } => (PartKind::Number, written.into()),
        _ => (PartKind::Unknown, written.into()),
    }
}

/// Expands braces into unparsed words. `None` if there are more than [`MAX_EXPANSIONS`].
fn expand(pieces: &[Braced]) -> Option<Vec<String>> {
    pieces.iter().try_fold(vec![String::new()], |starts, piece| {
        let ends = match piece {
            Braced::Text(text) => vec![text.clone()],
            Braced::Expr(members) => members.iter().try_fold(Vec::new(), |mut ends, member| {
                ends.extend(choices(member)?);
                (ends.len() <= MAX_EXPANSIONS).then_some(ends)
            })?,
        };
        let joined =
            starts.iter().flat_map(|start| ends.iter().map(move |end| start.clone() + end));
        (starts.len() * ends.len() <= MAX_EXPANSIONS).then(|| joined.collect())
    })
}

fn choices(member: &Member) -> Option<Vec<String>> {
    match *member {
        Member::Child(ref pieces) => expand(pieces),
        // Represent the whole sequence as one unknown number.
        Member::NumberSequence { start, .. } => Some(vec![format!("$(({start}))")]),
        Member::CharSequence { start, end, .. } => {
            let letters = (start.min(end)..=start.max(end)).filter(char::is_ascii_alphabetic);
            Some(letters.map(String::from).collect())
        }
    }
}

fn unknown(source: &str) -> Word {
    vec![Part { kind: PartKind::Unknown, text: source.into(), quoted: false }]
}
