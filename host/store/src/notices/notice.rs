//! What a notice says. It has no place for a record's value or id, or for a model's text.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What a person is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// To confirm their own card.
    Card,
    /// To approve someone else's.
    Approval,
    Question,
}

impl WaitKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Card => "card",
            Self::Approval => "approval",
            Self::Question => "question",
        }
    }
}

/// One person's notices of one kind.
#[derive(Clone, Debug)]
pub struct Queue {
    pub person: String,
    pub kind: WaitKind,
}

/// A notice that this gateway has taken, for one attempt to deliver it.
#[derive(Debug)]
pub struct Notice {
    /// The same at every attempt.
    pub id: String,
    pub queue: Queue,
    /// The person's name.
    pub name: String,
    /// How many attempts came before this one.
    pub attempts: u32,
    pub content: NoticeContent,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NoticeContent {
    /// When it happened.
    pub at: Timestamp,
    pub news: News,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    One {
        /// The card's or the question's id.
        subject: String,
        processes: Vec<String>,
        records: i64,
        /// Its final status, or `None` if it waits.
        ending: Option<String>,
    },
    Summary {
        /// All that waits, whether or not it was announced before.
        waiting: u64,
        /// How many have ended in each status since the last notice.
        ended: BTreeMap<String, u64>,
    },
}

/// The notices that have not reached the receiver.
#[derive(Debug, Default, Serialize)]
pub struct Backlog {
    /// Those on their way, and the events that are still to be told.
    pub undelivered: u64,
    /// Those that were given up since their person last got one of that kind.
    pub dropped: u64,
    /// Why an attempt failed, if nothing has been delivered in its queue since.
    pub error: Option<String>,
}
