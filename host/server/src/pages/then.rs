//! Where a browser goes once it has signed in.

use countersign_core::scope::is_application_name;

use super::connection;
use crate::history_query::HistoryQuery;

/// The longest query of the history that is kept, since it may have to fit in a cookie.
const MAX_QUERY: usize = 1000;

/// A page's kind and id. It is never a URL, so it cannot be used for an open redirect.
#[derive(Clone, Debug)]
pub(super) struct Then {
    pub(super) kind: &'static str,
    pub(super) id: String,
}

impl Then {
    /// The page of the `card`, `question` or `action` with this `id`.
    pub(super) fn new(kind: &str, id: &str) -> Option<Self> {
        if (kind, id) == ("page", "connection") {
            return Self::connection(None);
        }
        if kind == "connection" {
            return Self::connection(Some(id));
        }
        if (kind, id) == ("page", "passkeys") {
            return Self::passkeys();
        }
        if kind == "history" {
            return Some(Self::history(&String::from_utf8(from_hex(id)?).ok()?));
        }
        let kind = ["card", "question", "action"].into_iter().find(|known| *known == kind)?;
        is_id(id).then(|| Self { kind, id: id.into() })
    }

    /// The connection page, or that of one of several applications.
    pub(super) fn connection(application: Option<&str>) -> Option<Self> {
        match application {
            None => Some(Self { kind: "page", id: "connection".into() }),
            Some(name) => {
                is_application_name(name).then(|| Self { kind: "connection", id: name.into() })
            }
        }
    }

    pub(super) fn passkeys() -> Option<Self> {
        Some(Self { kind: "page", id: "passkeys".into() })
    }

    /// The history with this `query`, in hexadecimal so that it is one word.
    pub(super) fn history(query: &str) -> Self {
        let kept = query.bytes().filter(|_| query.len() <= MAX_QUERY);
        Self { kind: "history", id: kept.map(|byte| format!("{byte:02x}")).collect() }
    }

    /// The page at `path`, or the one whose form posts there.
    pub(super) fn of_path(path: &str, has_several: bool) -> Option<Self> {
        let mut parts = path.split('/').skip(1);
        match parts.next()? {
            "connection" => Self::connection(parts.next().filter(|_| has_several)),
            "passkeys" => Self::passkeys(),
            kinds => Self::new(kinds.strip_suffix('s')?, parts.next()?),
        }
    }

    /// The page's path.
    pub(super) fn destination(&self) -> String {
        match self.kind {
            "page" => format!("/{}", self.id),
            "connection" => connection::path(Some(&self.id)),
            "history" => {
                let query = String::from_utf8(from_hex(&self.id).unwrap_or_default());
                let query = HistoryQuery::new(query.ok().as_deref());
                format!("/actions{}", query.after(query.get("before")))
            }
            kind => format!("/{kind}s/{}", self.id),
        }
    }

    /// The label of a link to the page.
    pub(super) fn way_back(&self) -> &'static str {
        match self.kind {
            "card" => "Back to the card",
            "question" => "Back to the question",
            "action" => "Back to the record",
            _ => "Back to the page",
        }
    }

    /// Serialises the kind and the id, which [`Then::new`] accepts.
    pub(super) fn pair(&self, between: &str) -> String {
        format!("{}{between}{}", self.kind, self.id)
    }
}

/// The path of the sign-in page that continues to `then`.
pub(super) fn path(then: Option<&Then>) -> String {
    format!("/sign-in{}", query(then))
}

pub(super) fn query(then: Option<&Then>) -> String {
    then.map(|then| format!("?{}", then.pair("="))).unwrap_or_default()
}

pub(super) fn is_id(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

fn from_hex(text: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte).collect()
}
