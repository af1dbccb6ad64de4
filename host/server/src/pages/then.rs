//! Where a browser goes once it has signed in.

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
            return Self::connection();
        }
        if (kind, id) == ("page", "passkeys") {
            return Self::passkeys();
        }
        let kind = ["card", "question", "action"].into_iter().find(|known| *known == kind)?;
        is_id(id).then(|| Self { kind, id: id.into() })
    }

    pub(super) fn connection() -> Option<Self> {
        Some(Self { kind: "page", id: "connection".into() })
    }

    pub(super) fn passkeys() -> Option<Self> {
        Some(Self { kind: "page", id: "passkeys".into() })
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
