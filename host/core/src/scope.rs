//! Which of a gateway's applications something belongs to, and how names say so.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// Stands between an application's name and that of its tool or process.
const SEPARATOR: &str = "__";
const MAX_NAME: usize = 24;

/// The tool that stands in for those of an application that could not list them.
pub const CONNECT: &str = "connect_application";

pub const NAME_RULE: &str = "an application's name is up to 24 lower-case letters and digits, \
    with single `_` or `-` between them, and starts with a letter";

/// One application of a store. The default is the application that a store was made for, while it
/// is a single `[application]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// What stored rows call it. It stays when the application is given another name.
    pub id: String,
    /// Its name in the configuration. A single `[application]` has none.
    pub name: Option<String>,
}

impl Scope {
    /// The scope of what belongs to the gateway itself, where it has several applications.
    pub fn of_gateway() -> Self {
        Self { id: "-".into(), name: None }
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the gateway has `[applications.NAME]` tables.
    pub fn is_among_several(&self) -> bool {
        self.name.is_some() || self.id == "-"
    }

    /// What an assistant calls this application's tool or process `local`.
    pub fn qualified<'a>(&self, local: &'a str) -> Cow<'a, str> {
        self.name.as_ref().map_or(local.into(), |name| qualified(name, local).into())
    }

    /// The reverse of [`Scope::qualified`]. `None` if `name` is not of this application.
    pub fn local<'a>(&self, name: &'a str) -> Option<&'a str> {
        let Some(own) = &self.name else { return Some(name) };
        split(name).filter(|(application, _)| application == own).map(|(_, local)| local)
    }

    /// `key`, made distinct from the same key in every other application.
    pub fn key<'a>(&self, key: &'a str) -> Cow<'a, str> {
        if self.id.is_empty() { key.into() } else { qualified(&self.id, key).into() }
    }
}

pub fn qualified(application: &str, local: &str) -> String {
    format!("{application}{SEPARATOR}{local}")
}

/// The application's name and the rest, of a name that [`qualified`] could have made.
pub fn split(name: &str) -> Option<(&str, &str)> {
    name.split_once(SEPARATOR)
}

/// Whether `name` follows [`NAME_RULE`], so that [`split`] always finds its end.
pub fn is_application_name(name: &str) -> bool {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit())
    };
    name.len() <= MAX_NAME
        && name.starts_with(|it: char| it.is_ascii_lowercase())
        && name.split(['_', '-']).all(is_word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_qualified_name_leads_to_one_application(name in "[a-c][a-c_-]{0,4}", local in "[a-c_]{0,5}") {
            prop_assume!(is_application_name(&name));
            let whole = qualified(&name, &local);
            prop_assert_eq!(split(&whole), Some((name.as_str(), local.as_str())));
        }
    }
}
