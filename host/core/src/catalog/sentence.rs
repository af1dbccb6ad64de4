//! The sentence with which a process's card begins, as its connector writes it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 300;

/// A template, such as `Refund {amount} on {records}[ to {customer.name}]`.
///
/// | Placeholder | Gives |
/// |---|---|
/// | `{amount}`, `{state.type}` | An input, or a member of one |
/// | `{records}` | "order 1004", or "14 orders" |
/// | `{count}` | The number of records |
/// | `{record.id}`, `{record.total}` | The record's id, or a field of it |
/// | `{customer.name}` | A field of the record that an `id_of` input or field names, or of the parent |
///
/// A part in square brackets is left out if one of its values is empty or hidden. If any other value
/// is, the card has the default sentence. A doubled bracket or brace stands for itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sentence {
    source: String,
    pub(crate) clauses: Vec<Clause>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Clause {
    pub(crate) is_optional: bool,
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    Words(String),
    Placeholder(String),
}

/// Why a text is not a [`Sentence`].
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSentence(String);

impl Sentence {
    /// The name in each pair of braces.
    pub fn placeholders(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().flat_map(|it| &it.pieces).filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.as_str()),
            Piece::Words(_) => None,
        })
    }
}

impl FromStr for Sentence {
    type Err = InvalidSentence;

    fn from_str(source: &str) -> Result<Self, InvalidSentence> {
        let invalid = |problem: &str| Err(InvalidSentence(problem.into()));
        if source.chars().count() > MAX_LENGTH || source.contains(char::is_control) {
            return invalid(&format!("a sentence is one line of at most {MAX_LENGTH} characters"));
        }
        let (mut clauses, mut clause) = (Vec::new(), Clause::default());
        let mut rest = source.chars().peekable();
        while let Some(next) = rest.next() {
            let is_literal = !"{}[]".contains(next) || rest.next_if_eq(&next).is_some();
            match (next, clause.pieces.last_mut()) {
                (_, Some(Piece::Words(words))) if is_literal => words.push(next),
                _ if is_literal => clause.pieces.push(Piece::Words(next.into())),
                ('{', _) => {
                    let name = std::iter::from_fn(|| rest.next_if(|it| !"{}[]".contains(*it)));
                    let name = String::from_iter(name);
                    if name.is_empty() || rest.next() != Some('}') {
                        return invalid("a `{` needs a name, and then a `}`");
                    }
                    clause.pieces.push(Piece::Placeholder(name));
                }
                ('[', _) if clause.is_optional => return invalid("a `[` is inside another"),
                ('[', _) => {
                    let optional = Clause { is_optional: true, pieces: Vec::new() };
                    clauses.push(std::mem::replace(&mut clause, optional));
                }
                (']', _) if clause.is_optional => clauses.push(std::mem::take(&mut clause)),
                _ => return invalid(&format!("a `{next}` closes nothing; double it to keep it")),
            }
        }
        if clause.is_optional {
            return invalid("a `[` needs a `]`");
        }
        clauses.push(clause);
        let mut fixed = clauses.iter().filter(|it| !it.is_optional).flat_map(|it| &it.pieces);
        if !fixed.any(|it| matches!(it, Piece::Words(it) if !it.trim().is_empty())) {
            return invalid("a sentence needs words of its own, outside any brackets");
        }
        Ok(Self { source: source.into(), clauses })
    }
}

impl TryFrom<String> for Sentence {
    type Error = InvalidSentence;

    fn try_from(source: String) -> Result<Self, InvalidSentence> {
        source.parse()
    }
}

impl From<Sentence> for String {
    fn from(sentence: Sentence) -> Self {
        sentence.source
    }
}
