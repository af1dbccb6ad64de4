//! The document as a tree, and the references within it.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::Reason;
use super::lines::brief;
use crate::config::{ConfigError, decode_text};

const MOST_BYTES: u64 = 32 << 20;
const MOST_HOPS: usize = 16;
const MOST_REFERENCE_BYTES: usize = 512;

pub(super) struct Document {
    pub(super) root: Value,
    /// Swagger 2.0, which has bodies, schemas and security in other places than OpenAPI 3.
    pub(super) is_swagger: bool,
}

/// A mistake, at a line and a column that count from one.
struct Broken {
    line: usize,
    column: usize,
    message: String,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| ConfigError::unreadable(path, &error))?;
        if bytes.len() as u64 > MOST_BYTES {
            let message = format_args!("is larger than the limit of {} MiB", MOST_BYTES >> 20);
            return Err(ConfigError::new(path, message));
        }
        let text = decode_text(path, &bytes)?;
        drop(bytes);
        Self::parse(&text).map_err(|broken| broken.located(path, &text))
    }

    /// `node`, or what it refers to.
    pub(super) fn follow<'a>(&'a self, mut node: &'a Value) -> Result<&'a Value, Reason> {
        for _ in 0..MOST_HOPS {
            match node.get("$ref") {
                Some(reference) => node = self.target(reference)?,
                None => return Ok(node),
            }
        }
        Err("its references go round in a circle".into())
    }

    /// What one `$ref` names.
    pub(super) fn target(&self, reference: &Value) -> Result<&Value, Reason> {
        let reference = reference.as_str().filter(|it| it.len() <= MOST_REFERENCE_BYTES);
        let reference = reference.ok_or("it has a `$ref` that is no reference")?;
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("`{}` is in another file, which is not read", brief(reference)));
        };
        let found = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        found.ok_or_else(|| format!("`{}` is not in the document", brief(reference)))
    }

    fn parse(text: &str) -> Result<Self, Broken> {
        let root = if text.trim_start().starts_with('{') {
            // YAML can be written in braces too.
            json(text).or_else(|broken| match text.trim_start()[1..].trim_start() {
                rest if rest.starts_with('"') => Err(broken),
                _ => yaml(text).map_err(|_| broken),
            })?
        } else {
            yaml(text)?
        };
        let version = |key| match root.get(key)? {
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let is = |version: &str, known| version.split('.').take(2).eq(str::split(known, '.'));
        let unknown = |key, version: &str| {
            let message = format!("version {} is not 2.0, 3.0 or 3.1", brief(version));
            Err(Broken::at_key(text, key, message))
        };
        let is_swagger = match (version("openapi"), version("swagger")) {
            (Some(version), _) if is(&version, "3.0") || is(&version, "3.1") => false,
            (Some(version), _) => return unknown("openapi", &version),
            (None, Some(version)) if is(&version, "2.0") || version == "2" => true,
            (None, Some(version)) => return unknown("swagger", &version),
            (None, None) => {
                let message = "this is no OpenAPI document: it has neither `openapi` nor `swagger`";
                return Err(Broken { line: 1, column: 1, message: message.into() });
            }
        };
        match root.get("paths") {
            Some(Value::Object(_)) => Ok(Self { root, is_swagger }),
            None if root.get("webhooks").is_some() => Ok(Self { root, is_swagger }),
            _ => Err(Broken::at_key(text, "paths", "`paths` must be a map of paths".into())),
        }
    }
}

fn json(text: &str) -> Result<Value, Broken> {
    #[derive(Deserialize)]
    struct Outline {
        #[serde(rename = "paths")]
        _paths: Option<Distinct<Distinct<IgnoredAny>>>,
    }
    let broken = |error: serde_json::Error| {
        Broken::from_parser(error.line(), error.column(), &error.to_string())
    };
    let root = serde_json::from_str(text).map_err(broken)?;
    // Of two keys of one name the tree keeps the last, so an operation would vanish unseen.
    match serde_json::from_str::<Outline>(text) {
        Err(error) if error.to_string().contains("duplicate") => Err(broken(error)),
        _ => Ok(root),
    }
}

fn yaml(text: &str) -> Result<Value, Broken> {
    // What aliases may add to the tree follows the size of the text.
    let repeated = 100_000 + text.len() / 4;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: 2 * (text.len() + repeated),
            max_nodes: text.len() + repeated,
            max_total_scalar_bytes: text.len() + 32 * repeated,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: repeated },
        // `on` and `no` are names of properties, and choices.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |it| (it.line(), it.column()));
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        Broken::from_parser(line as usize, column as usize, &message)
    })
}

impl Broken {
    fn from_parser(line: usize, column: usize, message: &str) -> Self {
        let cause = message.split(" at line ").next().unwrap_or(message);
        Self { line, column, message: brief(cause) }
    }

    /// At the least indented line that begins with `key`, or else at the top.
    fn at_key(text: &str, key: &str, message: String) -> Self {
        let found = text.lines().enumerate().filter_map(|(index, line)| {
            let rest = line.trim_start_matches([' ', '\t', '"', '\'']);
            rest.starts_with(key).then_some((line.len() - rest.len(), index))
        });
        let (indent, index) = found.min().unwrap_or_default();
        Self { line: index + 1, column: indent + 1, message }
    }

    /// A document can be one line of megabytes, so the excerpt is only what is near the mistake.
    fn located(self, path: &Path, text: &str) -> ConfigError {
        let index = self.line.clamp(1, text.lines().count().max(1)) - 1;
        let line = text.lines().nth(index).unwrap_or_default();
        let at = line.floor_char_boundary(self.column.saturating_sub(1));
        let before = &line[line.floor_char_boundary(at.saturating_sub(60))..at];
        let after = &line[at..line.floor_char_boundary(at + 40)];
        let one_line = countersign_core::text::one_line;
        let lead = "\n".repeat(index) + &one_line(before);
        let excerpt = format!("{lead}{}", one_line(after));
        ConfigError::new(path, self.message).at(&excerpt, lead.len()..lead.len())
    }
}

/// A map in which no key comes twice, with values that are `T`s.
struct Distinct<T>(std::marker::PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Distinct<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(std::marker::PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Distinct<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = map.next_key::<String>()? {
            if key.starts_with("x-") {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format_args!("duplicate key `{key}`")));
            } else {
                map.next_value::<T>()?;
            }
        }
        Ok(self)
    }
}
