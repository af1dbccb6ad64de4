//! The query of the history, which the page and REST share.

use countersign_core::card::ActionSearch;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Engine;
use url::form_urlencoded::{self, Serializer};

const APPLICATION: &str = "application";
const BEFORE: &str = "before";

pub(crate) struct HistoryQuery(Vec<(String, String)>);

impl HistoryQuery {
    pub(crate) fn new(query: Option<&str>) -> Self {
        Self(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// The search, and the card after which the page starts.
    pub(crate) fn parse(
        &self,
        gateway: &Engine,
    ) -> Result<(ActionSearch, Option<String>), Refusal> {
        if gateway.applications().is_empty() && !self.get(APPLICATION).is_empty() {
            let problem = "is only for a gateway with several applications.";
            return Err(Refusal::about(Code::UnknownKey, APPLICATION, problem));
        }
        let pairs = self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let (before, search): (Vec<_>, Vec<_>) = pairs.partition(|(key, _)| *key == BEFORE);
        if before.len() > 1 {
            return Err(Refusal::about(Code::InvalidValue, BEFORE, "is given twice."));
        }
        let before = Some(self.get(BEFORE)).filter(|it| !it.is_empty());
        Ok((ActionSearch::parse(search)?, before.map(Into::into)))
    }

    /// The value of `key` as it was typed, or nothing.
    pub(crate) fn get(&self, key: &str) -> &str {
        self.0.iter().find(|(it, _)| it == key).map_or("", |(_, value)| value)
    }

    /// The same search, for the page after the card `before`. It is empty, or starts with `?`.
    pub(crate) fn after(&self, before: &str) -> String {
        let pairs = ActionSearch::KEYS.into_iter().map(|key| (key, self.get(key)));
        let pairs = pairs.chain([(BEFORE, before)]).filter(|(_, value)| !value.is_empty());
        let query = Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { query } else { format!("?{query}") }
    }
}
