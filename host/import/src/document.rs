//! Parses the OpenAPI document and resolves its references.

use std::collections::HashSet;
use std::fmt;
use std::io::Read;
use std::path::Path;

use countersign_files::syntax::{self, SyntaxError, yaml};
use countersign_files::{ConfigError, decode_text};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use super::Reason;
use super::lines::brief;

const MAX_BYTES: u64 = 32 << 20;
const MAX_HOPS: usize = 16;
const MAX_REFERENCE_BYTES: usize = 512;

pub(super) struct Document {
    pub(super) root: Value,
    /// Swagger 2.0, which has bodies, schemas and security in other places than OpenAPI 3.
    pub(super) is_swagger: bool,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| ConfigError::unreadable(path, &error))?;
        if bytes.len() as u64 > MAX_BYTES {
            let message = format_args!("is larger than the limit of {} MiB", MAX_BYTES >> 20);
            return Err(ConfigError::new(path, message));
        }
        let text = decode_text(&bytes).map_err(|error| ConfigError::new(path, error))?;
        drop(bytes);
        Self::parse(&text).map_err(|broken| broken.in_file(path, &text))
    }

    /// `node`, or what it refers to.
    pub(super) fn follow<'a>(&'a self, mut node: &'a Value) -> Result<&'a Value, Reason> {
        for _ in 0..MAX_HOPS {
            match node.get("$ref") {
                Some(reference) => node = self.target(reference)?,
                None => return Ok(node),
            }
        }
        Err("its references go round in a circle".into())
    }

    /// What one `$ref` names.
    pub(super) fn target(&self, reference: &Value) -> Result<&Value, Reason> {
        let reference = reference.as_str().filter(|it| it.len() <= MAX_REFERENCE_BYTES);
        let reference = reference.ok_or("it has a `$ref` that is no reference")?;
        let Some(pointer) = reference.strip_prefix('#') else {
            return Err(format!("`{}` is in another file, which is not read", brief(reference)));
        };
        let found = self.root.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        found.ok_or_else(|| format!("`{}` is not in the document", brief(reference)))
    }

    fn parse(text: &str) -> Result<Self, SyntaxError> {
        let root = match text.trim_start() {
            start if start.starts_with("//") || start.starts_with("/*") => json(text)?,
            start => match start.strip_prefix('{').map(str::trim_start) {
                Some(rest) if rest.starts_with(['"', '/', '“']) => json(text)?,
                // YAML can be written in braces too.
                Some(_) => json(text).or_else(|broken| yaml(text).map_err(|_| broken))?,
                None => yaml(text)?,
            },
        };
        let version = |key| match root.get(key)? {
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let is = |version: &str, known| version.split('.').take(2).eq(str::split(known, '.'));
        let unknown = |key, version: &str| {
            let message = format!("version {} is not 2.0, 3.0 or 3.1", brief(version));
            Err(at_key(text, key, message))
        };
        let is_swagger = match (version("openapi"), version("swagger")) {
            (Some(version), _) if is(&version, "3.0") || is(&version, "3.1") => false,
            (Some(version), _) => return unknown("openapi", &version),
            (None, Some(version)) if is(&version, "2.0") || version == "2" => true,
            (None, Some(version)) => return unknown("swagger", &version),
            (None, None) => {
                let message = "this is no OpenAPI document: it has neither `openapi` nor `swagger`";
                return Err(SyntaxError { line: 1, column: 1, message: message.into() });
            }
        };
        match root.get("paths") {
            Some(Value::Object(_)) => Ok(Self { root, is_swagger }),
            None if root.get("webhooks").is_some() => Ok(Self { root, is_swagger }),
            _ => Err(at_key(text, "paths", "`paths` must be a map of paths".into())),
        }
    }
}

fn json(text: &str) -> Result<Value, SyntaxError> {
    #[derive(Deserialize)]
    struct Outline {
        #[serde(rename = "paths")]
        _paths: Option<Distinct<Distinct<IgnoredAny>>>,
    }
    let root = syntax::json(text)?;
    // Parsing keeps only the last of duplicate keys, which would silently drop an operation.
    match syntax::json::<Outline>(text) {
        Err(error) if error.message.contains("duplicate") => Err(error),
        _ => Ok(root),
    }
}

/// An error located at the least indented line that begins with `key`, or else at the top.
fn at_key(text: &str, key: &str, message: String) -> SyntaxError {
    let found = text.lines().enumerate().filter_map(|(index, line)| {
        let rest = line.trim_start_matches([' ', '\t', '"', '\'']);
        rest.starts_with(key).then_some((line.len() - rest.len(), index))
    });
    let (indent, index) = found.min().unwrap_or_default();
    SyntaxError { line: index + 1, column: indent + 1, message }
}

/// A map of `T`s that fails to deserialise if a key is repeated.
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
