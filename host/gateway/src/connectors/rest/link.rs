//! Addresses beneath the application's own.

use serde_json::Value;
use url::{Position, Url};

use super::template::Template;

/// An origin and a path, with no closing slash.
#[derive(Clone, Debug, Default)]
pub(super) struct Base(String);

impl Base {
    /// `path` beneath `url`.
    pub(super) fn new(url: &Url, path: &str) -> Self {
        let place = &url[Position::BeforeHost..Position::AfterPath];
        Self(format!("{}://{}", url.scheme(), place.trim_end_matches('/'))).beneath(path)
    }

    /// `path` beneath this.
    pub(super) fn beneath(&self, path: &str) -> Self {
        Self(format!("{}{}", self.0, path.trim_end_matches('/')))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// The address of `path`. Its opening slash is what keeps it from naming another host.
    pub(super) fn join(&self, path: &str) -> Option<Url> {
        path.starts_with('/').then(|| format!("{}{path}", self.0).parse().ok())?
    }

    /// The link that `template` gives. One that is a whole value from a reply must be a web address.
    pub(super) fn link<'a>(
        &self,
        template: &Template,
        get: impl Fn(&str) -> Option<&'a Value>,
    ) -> Option<String> {
        let Some(name) = template.sole() else {
            return Some([self.as_str(), &template.encoded(get)?].concat());
        };
        let mut url = self.join("/")?.join(get(name)?.as_str()?).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        matches!(url.scheme(), "http" | "https").then(|| url.into())
    }
}
