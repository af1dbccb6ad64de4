use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// Which spellings of an id the application takes for the same id. Policies compare ids as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Spelling {
    /// Ids have one spelling, or the returned record has the canonical one.
    #[default]
    Exact,
    /// A whole number. `007` and `+7` become `7` before anything sees them.
    Integer,
    /// The application may read `007` as `7` or ignore case, and no reply tells whether it does.
    /// Policies must allow a call both as it is written and in the plain spelling.
    Loose {
        /// If only parts of an id are loose: a regular expression for the id, with a group named
        /// `*_loose` for each such part.
        form: Option<String>,
    },
}

impl Spelling {
    pub(super) fn is_exact(&self) -> bool {
        *self == Self::Exact
    }

    /// The canonical spelling of `id`, as far as it is known without asking the application.
    pub fn canonical(&self, id: &str) -> String {
        let number = id.parse::<i128>().ok().filter(|_| *self == Self::Integer);
        number.map_or_else(|| id.to_owned(), |number| number.to_string())
    }

    /// Rewrites each of `ids` as a lenient application would read it, if they are [`Self::Loose`].
    pub fn make_plain<'a>(&self, ids: impl IntoIterator<Item = &'a mut String>) {
        let Self::Loose { form } = self else { return };
        let form = form.as_deref().and_then(|form| Regex::new(form).ok());
        for id in ids {
            *id =
                form.as_ref().and_then(|it| with_plain_parts(it, id)).unwrap_or_else(|| plain(id));
        }
    }

    /// Whether two ids differ only in case, punctuation and leading zeros.
    #[doc(hidden)]
    pub fn resembles(left: &str, right: &str) -> bool {
        let bare = |id: &str| id.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        bare(left).trim_start_matches('0') == bare(right).trim_start_matches('0')
    }

    /// Whether both spell the same number or UUID, as `01` and `1` do.
    #[doc(hidden)]
    pub fn is_same_id(key: &str, id: &str) -> bool {
        let plain = |text: &str| {
            let text = text.trim();
            let hex = text.trim_matches(['{', '}']).replace('-', "").to_ascii_lowercase();
            let is_uuid = hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
            match text.parse::<i128>() {
                Ok(number) => number.to_string(),
                Err(_) if is_uuid => hex,
                Err(_) => text.to_owned(),
            }
        };
        plain(key) == plain(id)
    }
}

fn with_plain_parts(form: &Regex, id: &str) -> Option<String> {
    let (found, mut respelt, mut end) = (form.captures(id)?, String::new(), 0);
    for name in form.capture_names().flatten().filter(|name| name.ends_with("_loose")) {
        let part = found.name(name)?;
        respelt.extend([id.get(end..part.start())?, &plain(part.as_str())]);
        end = part.end();
    }
    Some(respelt + id.get(end..)?)
}

/// `part` in lower case, with no percent escape, outer space or wrapping of a UUID. A whole number
/// also loses its plus sign, leading zeros and `.0`.
fn plain(part: &str) -> String {
    let lower = percent_decode_str(part).decode_utf8_lossy().trim().to_lowercase();
    let bare = lower.strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or(&lower);
    let bare = bare.strip_prefix("urn:uuid:").unwrap_or(bare);
    let whole = bare.trim_end_matches('0').strip_suffix('.').unwrap_or(bare);
    whole.parse::<i128>().map_or_else(|_| bare.into(), |number| number.to_string())
}
