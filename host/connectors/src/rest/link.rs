//! Addresses beneath the application's own.

use serde_json::Value;
use url::{Position, Url};

use super::template::Template;

/// An origin and a path, with no closing slash.
#[derive(Clone, Debug, Default)]
pub(super) struct Base {
    text: String,
    /// The origin alone, parsed once. Its host takes longer than all the rest of an address.
    origin: Option<Url>,
}

impl Base {
    /// `path` beneath `url`.
    pub(super) fn new(url: &Url, path: &str) -> Self {
        let origin =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        Self { origin: origin.parse().ok(), text: origin }.beneath(url.path()).beneath(path)
    }

    /// `path` beneath this.
    pub(super) fn beneath(&self, path: &str) -> Self {
        Self { text: [&self.text, path.trim_end_matches('/')].concat(), ..self.clone() }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    /// The address of `path`, which must open with a slash.
    pub(super) fn join(&self, path: &str) -> Option<Url> {
        let origin = self.origin.as_ref().filter(|_| path.starts_with('/'))?;
        let above = self.text.strip_prefix(&origin[..Position::BeforePath])?;
        // After this empty step, two slashes cannot name another host.
        origin.join(&["/.", above, path].concat()).ok()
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
