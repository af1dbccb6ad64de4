use serde::{Deserialize, Serialize};

/// Which spellings of an id the application takes for the same id. Policies compare ids as text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Spelling {
    /// There is one spelling, or the record that the application returns has the true one.
    #[default]
    Exact,
    /// A whole number. `007` and `+7` become `7` before anything sees them.
    Integer,
    /// The application may ignore case, and no reply has the true spelling. Policies must allow a
    /// call both as it is written and in lower case.
    AnyCase,
}

impl Spelling {
    pub(super) fn is_exact(&self) -> bool {
        *self == Self::Exact
    }

    /// The one spelling of `id`, as far as it is known without asking the application.
    pub fn canonical(self, id: &str) -> String {
        let number = id.parse::<i128>().ok().filter(|_| self == Self::Integer);
        number.map_or_else(|| id.to_owned(), |number| number.to_string())
    }
}
