//! Builds URLs under the application's base URL.

use serde_json::Value;
use url::{Position, Url};

use super::template::Template;

/// An origin and a path, with no trailing slash.
#[derive(Clone, Debug, Default)]
pub(super) struct Base {
    text: String,
    /// The origin, parsed once, because the host is the slowest part of a URL to parse.
    origin: Option<Url>,
}

impl Base {
    pub(super) fn new(url: &Url, path: &str) -> Self {
        let origin =
            format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort]);
        Self { origin: origin.parse().ok(), text: origin }.beneath(url.path()).beneath(path)
    }

    pub(super) fn beneath(&self, path: &str) -> Self {
        Self { text: [&self.text, path.trim_end_matches('/')].concat(), ..self.clone() }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }

    /// The URL of `path`. `None` unless it starts with a slash.
    pub(super) fn join(&self, path: &str) -> Option<Url> {
        let origin = self.origin.as_ref().filter(|_| path.starts_with('/'))?;
        let above = self.text.strip_prefix(&origin[..Position::BeforePath])?;
        // The leading `/.` stops a path that starts with `//` from naming another host.
        origin.join(&["/.", above, path].concat()).ok()
    }

    /// Fills in a link. A URL taken whole from a reply must be HTTP(S), and loses its user info.
    pub(super) fn link<'a>(
        &self,
        template: &Template,
        get: impl Fn(&str) -> Option<&'a Value>,
    ) -> Option<String> {
        if template.pieces().is_empty() {
            return Some(String::new());
        }
        let Some(name) = template.sole() else {
            return Some([self.as_str(), &template.encoded(get)?].concat());
        };
        let mut url = self.join("/")?.join(get(name)?.as_str()?).ok()?;
        url.set_username("").and(url.set_password(None)).ok()?;
        matches!(url.scheme(), "http" | "https").then(|| url.into())
    }
}
