//! What has happened around a card since it was made: changed records, like changes, stopped writes.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{Drift, NotSent, Precheck, Similar};
use jiff::Timestamp;

use super::sentence::Sentence;
use super::words::{Datum, Moment, Text};

/// The most records that a like change is said to share by name.
const MAX_NAMED: usize = 3;

#[derive(Default, Template)]
#[template(path = "warnings.html")]
pub(super) struct Warnings {
    base: String,
    is_pending: bool,
    writes_stopped: bool,
    changed: Vec<Changed>,
    similar: Vec<Like>,
    more_similar: bool,
    pub(super) unchecked: usize,
    /// What the reader can do about a card that is out of date.
    pub(super) advice: &'static str,
    /// The time up to which the page tells of like changes. Its form sends that back.
    pub(super) mark: i64,
}

impl HtmlSafe for Warnings {}

impl Warnings {
    /// `is_bulk` says that the card has several records, so that a like change must name its own.
    pub(super) fn new(
        base: &str,
        precheck: &Precheck,
        (is_pending, is_bulk): (bool, bool),
        now: Timestamp,
    ) -> Self {
        let latest = precheck.similar.first().map(|it| it.at).unwrap_or_default();
        Self {
            base: base.into(),
            is_pending,
            writes_stopped: precheck.writes_stopped,
            changed: precheck.changed.iter().map(Changed::from).collect(),
            similar: precheck.similar.iter().map(|it| Like::new(it, is_bulk, now)).collect(),
            more_similar: precheck.more_similar,
            unchecked: precheck.unchecked,
            advice: "",
            mark: latest.max(precheck.checked_at).as_millisecond(),
        }
    }

    /// Whether a confirmation of the whole card would not go through.
    pub(super) fn is_blocked(&self) -> bool {
        self.writes_stopped || !self.changed.is_empty()
    }
}

struct Changed {
    /// What it is called, and its id.
    record: Option<(Text, Text)>,
    how: &'static str,
    fields: Vec<Field>,
}

struct Field {
    label: Text,
    was: Option<Datum>,
    /// `None` if it looks the same as before.
    now: Option<Datum>,
}

impl From<&Drift> for Changed {
    fn from(drift: &Drift) -> Self {
        let fields = drift.fields.iter().map(|it| Field {
            label: (&it.label).into(),
            was: it.was.as_ref().map(Datum::from),
            now: (it.was.as_ref() != Some(&it.now)).then(|| (&it.now).into()),
        });
        Self {
            record: drift.id.as_deref().map(|id| ((&drift.kind).into(), id.into())),
            how: match drift.reason {
                NotSent::Gone => "is gone, or you can no longer see it.",
                NotSent::Replaced => "was replaced by another with the same id.",
                _ if drift.fields.is_empty() => "changed in a field that is not shown here.",
                _ => "changed:",
            },
            fields: fields.collect(),
        }
    }
}

struct Like {
    at: Moment,
    accepted: bool,
    card: Option<String>,
    sentence: Option<Sentence>,
    ids: Vec<Text>,
    more_ids: usize,
}

impl Like {
    fn new(similar: &Similar, is_bulk: bool, now: Timestamp) -> Self {
        let ids = if is_bulk { &similar.ids[..] } else { &[] };
        Self {
            at: Moment::new(similar.at.min(now), now),
            accepted: similar.accepted,
            card: similar.card.clone(),
            sentence: Sentence::of(&similar.sentence),
            ids: ids.iter().take(MAX_NAMED).map(|id| id.as_str().into()).collect(),
            more_ids: ids.len().saturating_sub(MAX_NAMED),
        }
    }
}
