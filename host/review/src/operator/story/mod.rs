//! One card's whole story, from the log, its evidence and the stored card.

mod content;
mod evidence;

use std::collections::HashSet;

use countersign_core::card::CardStatus;
use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::text::one_line;
use countersign_engine::Error;
use countersign_store::{Entry, Event, Names, Row, StoredEvidence};
use jiff::Timestamp;
use serde::Serialize;

pub use self::content::{ApprovalState, CardContent, SentRequest};
pub use self::evidence::Judged;
use super::records::is_refusal;
use super::{Listed, Operator, Selection};

/// All that the store knows of one card.
#[derive(Debug, Serialize)]
pub struct Story {
    pub card: String,
    /// Which of several applications it belongs to, by its present name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// What became of the stored card, which has `content`.
    pub values: Retention,
    pub proposed: Option<Act>,
    pub confirmed: Option<Act>,
    /// Each approval, oldest first.
    pub approved: Vec<Act>,
    /// By its person, or by an approver.
    pub rejected: Option<Act>,
    #[serde(flatten)]
    pub content: Option<CardContent>,
    /// Its entries in the log, oldest first, without the one for this look.
    pub entries: Vec<StoryEntry>,
    /// The numbers of the log's entries that cannot be read, any of which may be about it.
    pub unreadable: Vec<i64>,
}

/// What became of some stored values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Retention {
    Kept,
    Erased,
    Pruned,
    /// They are gone, and the log records no erasure or pruning.
    Missing,
    Damaged,
}

/// Who did something to a card, and when.
#[derive(Debug, Serialize)]
pub struct Act {
    /// The number of its entry.
    pub seq: i64,
    pub at: Timestamp,
    pub person: String,
    /// The name that they had at the time.
    pub person_name: Option<String>,
    /// The id of the token that was presented.
    pub credential: Option<String>,
    /// The id of the passkey that signed it.
    pub passkey: Option<String>,
    /// The refusal's code, if the checks that followed this answer refused the card.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
}

/// One entry about a card, with what its evidence adds.
#[derive(Debug, Serialize)]
pub struct StoryEntry {
    #[serde(flatten)]
    pub listed: Listed,
    /// The digest of the configuration that a gateway had last loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_up: Option<Digest>,
    /// What became of its evidence, if it had any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Retention>,
    #[serde(flatten)]
    pub judged: Option<Judged>,
}

/// What the log says of one card.
struct Logged {
    /// Each with the digest of the configuration that was last loaded before it.
    entries: Vec<(Row, Entry, Option<Digest>)>,
    /// The numbers of those whose evidence was erased.
    erased: HashSet<i64>,
    unreadable: Vec<i64>,
    is_pruned: bool,
}

impl Story {
    /// Whether everything is either there, or was erased or pruned on record.
    pub fn is_whole(&self) -> bool {
        let mut all = self.entries.iter().filter_map(|it| it.values).chain([self.values]);
        self.unreadable.is_empty()
            && !all.any(|it| matches!(it, Retention::Missing | Retention::Damaged))
    }
}

impl Operator {
    /// The story of the card `id`. The look is logged first, and nothing is returned if it cannot be.
    pub async fn show(&self, id: &str) -> Result<Story, Error> {
        // This closes the card if it is overdue, so that the log and the card agree.
        let status = self.store.unless_damaged(self.store.cards().status(id).await)?.flatten();
        let logged = self.logged(id).await?;
        let look = Entry { card: Some(id.into()), ..Entry::new(Event::Show) };
        self.store.audit().record(look).await?;

        let (values, content) = self.content(id, &logged).await?;
        let names = self.store.people().names().await?;
        let mut entries = Vec::new();
        for (row, entry, set_up) in &logged.entries {
            let (values, judged) = match values {
                // An earlier release's erasure may have left evidence that repeats the inputs.
                Retention::Erased | Retention::Pruned => (entry.evidence.map(|_| values), None),
                _ => self.evidence_of(row.seq, entry, &logged).await?,
            };
            let listed = Listed::of(row, entry, &names)?;
            entries.push(StoryEntry { listed, set_up: *set_up, values, judged });
        }
        let acts = |event| logged.acts(event, status, &names);
        Ok(Story {
            card: id.into(),
            application: logged.entries.iter().find_map(|it| it.1.application.clone()),
            values,
            proposed: acts(Event::Propose).into_iter().next(),
            confirmed: acts(Event::Confirm).pop(),
            approved: acts(Event::Approve),
            rejected: acts(Event::Reject).pop(),
            content,
            entries,
            unreadable: logged.unreadable,
        })
    }

    /// Fails if the log has nothing about the card `id`.
    async fn logged(&self, id: &str) -> Result<Logged, Error> {
        let (mut entries, mut erased, mut set_up) = (Vec::new(), HashSet::new(), None);
        let visit = async |row: Row, entry: Entry| {
            set_up = entry.set_up.or(set_up);
            if !entries.is_empty() {
                erased.extend(entry.erased.iter().copied());
            }
            if entry.card.as_deref() == Some(id) {
                entries.push((row, entry, set_up));
            }
            Ok(true)
        };
        let unreadable = self.each_selected(Selection::default(), false, &|_, _| (), visit).await?;
        let pruned = self.store.audit().start().await?.seq;
        if entries.is_empty() {
            let help = match pruned {
                0 => "`countersign audit list` shows cards' ids".into(),
                _ => format!("it may have been pruned, with the entries up to {pruned}"),
            };
            return Err(Error::Invalid(format!("the log has no card `{}`; {help}", one_line(id))));
        }
        Ok(Logged { entries, erased, unreadable, is_pruned: pruned > 0 })
    }

    async fn content(
        &self,
        id: &str,
        logged: &Logged,
    ) -> Result<(Retention, Option<CardContent>), Error> {
        let find = |event| logged.entries.iter().map(|it| &it.1).find(|it| it.event == event);
        if find(Event::Erase).is_some() {
            return Ok((Retention::Erased, None));
        }
        let Some(person) = find(Event::Propose).and_then(|entry| entry.person.as_ref()) else {
            let values = if logged.is_pruned { Retention::Pruned } else { Retention::Missing };
            return Ok((values, None));
        };
        let cards = self.store.cards();
        Ok(match self.store.unless_damaged(cards.card(person, id).await)? {
            Some(Some(card)) => {
                (Retention::Kept, Some(CardContent::of(&card, cards.outcomes(&card).await?)))
            }
            Some(None) => (Retention::Missing, None),
            None => (Retention::Damaged, None),
        })
    }

    async fn evidence_of(
        &self,
        seq: i64,
        entry: &Entry,
        logged: &Logged,
    ) -> Result<(Option<Retention>, Option<Judged>), Error> {
        if entry.evidence.is_none() {
            return Ok((None, None));
        }
        let audit = self.store.audit();
        let row = audit.rows(seq - 1, true).next().await?.filter(|row| row.seq == seq);
        let values = match row.map_or(StoredEvidence::Missing, |row| audit.beside(&row, entry)) {
            StoredEvidence::Evidence(evidence) => {
                // Only the names of a whitelist's fields come from the catalog.
                let catalog = audit.artifact(evidence.catalog).await?;
                let catalog: Option<Catalog> =
                    catalog.and_then(|it| serde_json::from_slice(&it).ok());
                let judged = Judged::of(evidence, &catalog.unwrap_or_default(), entry);
                return Ok((Some(Retention::Kept), Some(judged)));
            }
            StoredEvidence::Damaged => Retention::Damaged,
            _ if logged.erased.contains(&seq) => Retention::Erased,
            _ => Retention::Missing,
        };
        Ok((Some(values), None))
    }
}

impl Logged {
    /// Each `event` that took effect. A failed attempt, which left the card as it was, did not.
    fn acts(&self, event: Event, status: Option<CardStatus>, names: &Names) -> Vec<Act> {
        let refused_at = self.refused_at(status);
        let each = self.entries.iter().filter(|it| it.1.event == event);
        let each = each.filter_map(|(row, entry, _)| {
            let refused = entry.outcome.clone().filter(|it| is_answer(entry) && is_refusal(it));
            if refused.is_some() && refused_at != Some(row.seq) {
                return None;
            }
            let person = entry.actor()?.clone();
            Some(Act {
                seq: row.seq,
                at: entry.at,
                person_name: names.at(&person, row.seq).map(String::from),
                person,
                credential: entry.credential.clone(),
                passkey: entry.assertion.as_ref().map(|it| it.key.id()),
                refused,
            })
        });
        each.collect()
    }

    /// The number of the answer whose checks refused the card. An erased card has no `status`, and
    /// was refused if the log has no other end for it.
    fn refused_at(&self, status: Option<CardStatus>) -> Option<i64> {
        use Event::{Expire, Finish, Interrupt, Reject, Withdraw};
        let mut events = self.entries.iter().map(|it| it.1.event);
        let was_refused = match status {
            Some(status) => status == CardStatus::Refused,
            None => !events.any(|it| matches!(it, Expire | Finish | Interrupt | Reject | Withdraw)),
        };
        self.entries.iter().rfind(|it| was_refused && is_answer(&it.1)).map(|it| it.0.seq)
    }
}

/// Whether `entry` is a confirmation or an approval.
fn is_answer(entry: &Entry) -> bool {
    matches!(entry.event, Event::Confirm | Event::Approve)
}
