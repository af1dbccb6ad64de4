//! A canned reply, and the request lines that it answers.

use std::path::PathBuf;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use countersign_files::ConfigError;
use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::{Checked, PersonTable, Place, present};

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReplyTable {
    to: String,
    r#as: Option<String>,
    after: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    #[serde(default, deserialize_with = "present")]
    json: Option<Value>,
    text: Option<String>,
    file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct Reply {
    pub(crate) to: Line,
    pub(crate) person: Option<String>,
    pub(crate) after: Option<Line>,
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// A request's line, whatever its percent-encoding and the order of its parameters.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line {
    verb: String,
    segments: Vec<Vec<u8>>,
    query: Vec<(String, String)>,
}

impl Line {
    pub(crate) fn new(text: &str) -> Self {
        let (verb, target) = text.split_once(' ').unwrap_or((text, ""));
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut query: Vec<_> =
            url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        query.sort();
        let segments = path.split('/').map(|it| percent_decode_str(it).collect()).collect();
        Self { verb: verb.into(), segments, query }
    }

    /// Whether `request` is this one, with any further parameters.
    pub(crate) fn covers(&self, request: &Self) -> bool {
        (&self.verb, &self.segments) == (&request.verb, &request.segments)
            && self.query.iter().all(|parameter| request.query.contains(parameter))
    }

    fn http(text: &str, place: &Place) -> Checked<Self> {
        match text.split_once(' ') {
            Some((method, path)) if METHODS.contains(&method) && path.starts_with('/') => {
                Ok(Self::new(text))
            }
            _ => Err(place.error("this is not a method and a path, as in `GET /api/orders/1`")),
        }
    }
}

impl ReplyTable {
    pub(crate) fn check(
        self,
        people: &IndexMap<String, PersonTable>,
        place: &Place,
    ) -> Checked<Reply> {
        if let Some(name) = &self.r#as {
            place.at("as").one_of("person", name, people.keys().map(String::as_str))?;
        }
        let status = Some(self.status.unwrap_or(200)).filter(|it| (200..600).contains(it));
        let status = status.and_then(|it| StatusCode::from_u16(it).ok());
        let (body, kind) = self.body(place)?;
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(kind));
        for (name, value) in &self.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| place.at("headers").at(name).error("this is not a header"))?;
            headers.insert(name, value);
        }
        Ok(Reply {
            to: Line::http(&self.to, &place.at("to"))?,
            after: self.after.map(|it| Line::http(&it, &place.at("after"))).transpose()?,
            person: self.r#as,
            status: status.ok_or_else(|| place.at("status").error("a status is 200 to 599"))?,
            headers,
            body,
        })
    }

    fn body(&self, place: &Place) -> Checked<(Bytes, &'static str)> {
        const JSON: &str = "application/json";
        const TEXT: &str = "text/plain";
        Ok(match (&self.json, &self.text, &self.file) {
            (None, None, None) => (Bytes::new(), TEXT),
            (Some(json), None, None) => (json.to_string().into(), JSON),
            (None, Some(text), None) => (text.clone().into(), TEXT),
            (None, None, Some(path)) => {
                let path = place.beside(path);
                let bytes = std::fs::read(&path)
                    .map_err(|it| place.at("file").blame(ConfigError::unreadable(&path, &it)))?;
                (bytes.into(), if path.extension() == Some("json".as_ref()) { JSON } else { TEXT })
            }
            _ => return Err(place.error("give only one of `json`, `text` and `file`")),
        })
    }
}
