//! The document's operations, in one form for Swagger 2.0 and OpenAPI 3.0 and 3.1.

use indexmap::IndexMap;
use serde_json::Value;

use super::Reason;
use super::document::Document;
use super::effects::Wording;
use super::lines::{Lines, brief};
use super::route::Route;
use super::schema::{self, Kind, MAX_ITEMS, Schema};

const METHODS: [&str; 8] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "TRACE"];
const MAX_TAGS: usize = 32;

/// An operation as the document lists it, whether or not it can be read.
pub(super) struct Listed<'a> {
    pub(super) method: &'static str,
    pub(super) path: &'a str,
    document: &'a Document,
    /// The path item, which the path's operations share, and the operation object.
    nodes: Result<(&'a Value, &'a Value), Reason>,
}

pub(super) struct Operation<'a> {
    pub(super) listed: &'a Listed<'a>,
    pub(super) route: Route<'a>,
    parameters: Vec<Parameter<'a>>,
    node: &'a Value,
}

pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    /// `path`, `query`, `header` or `cookie`. In Swagger also `body` and `formData`.
    place: &'a str,
    pub(super) required: bool,
    pub(super) schema: Schema<'a>,
}

/// Every operation, in the document's order.
pub(super) fn list(document: &Document) -> Vec<Listed<'_>> {
    let mut all = Vec::new();
    for section in ["paths", "webhooks"] {
        let items = document.root.get(section).and_then(Value::as_object).into_iter().flatten();
        for (path, item) in items.filter(|(path, _)| !path.starts_with("x-")) {
            let mut add = |method, nodes| all.push(Listed { method, path, document, nodes });
            let shared = document.follow(item).and_then(|it| match it {
                Value::Object(_) | Value::Null => Ok(it),
                _ => Err("the path's entry is not a map".into()),
            });
            // A path item can have operations of its own beside a `$ref`.
            let shared = shared.unwrap_or_else(|reason| {
                add("*", Err(reason));
                item
            });
            for method in METHODS {
                let keys = [method.to_lowercase(), method.into()];
                match keys.iter().find_map(|key| item.get(key).or(shared.get(key))) {
                    None => {}
                    Some(_) if section == "webhooks" => {
                        add(method, Err("it is a webhook, which the application sends".into()));
                    }
                    Some(node) => add(method, document.follow(node).map(|node| (shared, node))),
                }
            }
        }
    }
    all
}

impl<'a> Listed<'a> {
    pub(super) fn tags(&self) -> impl Iterator<Item = &'a str> {
        let tags = self.nodes.as_ref().ok().and_then(|(_, node)| node.get("tags")?.as_array());
        let tags = tags.into_iter().flatten().take(MAX_TAGS).filter_map(Value::as_str);
        tags.filter(|tag| schema::is_name(tag))
    }

    pub(super) fn has_tag(&self, tag: &str) -> bool {
        self.tags().any(|it| it.eq_ignore_ascii_case(tag))
    }

    pub(super) fn is_beneath(&self, path: &str) -> bool {
        let rest = self.path.strip_prefix(path.trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
    }

    pub(super) fn read(&'a self) -> Result<Operation<'a>, Reason> {
        let (shared, node) = self.nodes.clone()?;
        if !node.is_object() {
            return Err("its entry is not a map".into());
        }
        if !METHODS[..5].contains(&self.method) {
            return Err(format!("the connector sends no {} request", self.method));
        }
        let mut parameters = IndexMap::new();
        for declared in [shared, node].iter().filter_map(|it| it.get("parameters")) {
            let declared = declared.as_array().filter(|it| it.len() <= MAX_ITEMS);
            let too_many = || format!("`parameters` is not a list of at most {MAX_ITEMS}");
            for node in declared.ok_or_else(too_many)? {
                let parameter = Parameter::new(self.document, node)?;
                parameters.insert((parameter.place, parameter.name), parameter);
            }
        }
        let (route, parameters) = (Route::parse(self.path)?, parameters.into_values().collect());
        if self.method == "GET" {
            let text = |key| node.get(key).and_then(Value::as_str).unwrap_or_default();
            let (id, summary, description) =
                (text("operationId"), text("summary"), text("description"));
            let wording = Wording { segments: &route.words, id, summary, description };
            if let Some((part, verb)) = wording.change() {
                return Err(format!(
                    "it is a GET whose {part} says that it changes something ({verb})"
                ));
            }
        }
        Ok(Operation { listed: self, route, parameters, node })
    }
}

impl<'a> Operation<'a> {
    pub(super) fn id(&self) -> Option<&'a str> {
        self.node.get("operationId")?.as_str()
    }

    /// Its summary or description, as one sanitised line.
    pub(super) fn summary(&self) -> Option<String> {
        let said = ["summary", "description"].map(|key| self.node.get(key)?.as_str().map(brief));
        said.into_iter().flatten().find(|it| !it.is_empty())
    }

    pub(super) fn parameters(&self, place: &str) -> impl Iterator<Item = &Parameter<'a>> {
        self.parameters.iter().filter(move |it| it.place == place)
    }

    /// The kind of the path's variable `name`.
    pub(super) fn variable(&self, name: &str) -> Kind {
        let declared = self.parameters("path").find(|it| it.name == name);
        let is_integer = declared.is_some_and(|it| it.schema.kind() == Kind::Integer);
        if is_integer { Kind::Integer } else { Kind::Text }
    }

    /// `review` comments for the tool or process drafted from it.
    pub(super) fn warnings(&self) -> Lines {
        let mut lines = Lines::default();
        if self.node.get("deprecated").is_some_and(|it| *it == true) {
            lines.comment("review: the document calls it deprecated");
        }
        let headers = self.parameters("header").chain(self.parameters("cookie"));
        let headers: Vec<_> = headers.filter(|it| it.required).map(|it| it.name).collect();
        lines.listing("review: only [application] can set the headers that it requires", &headers);
        lines
    }

    /// The schema of its request's body, if it has one.
    pub(super) fn body(&self) -> Result<Option<Schema<'a>>, Reason> {
        let document = self.listed.document;
        if self.parameters("formData").next().is_some() {
            return Err("it takes a form or a file, and the connector sends only JSON".into());
        }
        let schema = if document.is_swagger {
            let body = self.parameters("body").next().map(|it| it.schema.clone());
            body.map(|schema| self.speaks_json("consumes").then_some(schema))
        } else {
            let body = self.node.get("requestBody").map(|it| document.follow(it)).transpose()?;
            body.map(|body| self.json_content(body))
        };
        let not_json = || "its body is not JSON, which is all that the connector sends".to_owned();
        schema.map(|it| whole(it.ok_or_else(not_json)?)).transpose()
    }

    /// The schema of its successful reply.
    pub(super) fn reply(&self) -> Result<Schema<'a>, Reason> {
        let (document, reply) = (self.listed.document, self.success()?);
        let described = reply.get(if document.is_swagger { "schema" } else { "content" });
        let schema = match described {
            // Some documents put a schema where a response belongs.
            None if reply.get("properties").is_some() => Some(Schema::new(document, reply)),
            None => return Err("the document does not describe its reply".into()),
            Some(node) if document.is_swagger => {
                self.speaks_json("produces").then(|| Schema::new(document, node))
            }
            Some(_) => self.json_content(reply),
        };
        whole(schema.ok_or("its reply is not JSON")?)
    }

    /// The names of its successful reply's headers.
    pub(super) fn reply_headers(&self) -> impl Iterator<Item = &'a str> {
        let headers = self.success().ok().and_then(|it| it.get("headers")?.as_object());
        let names = headers.into_iter().flatten().take(MAX_ITEMS).map(|(name, _)| name.as_str());
        names.filter(|name| schema::is_name(name))
    }

    fn success(&self) -> Result<&'a Value, Reason> {
        let replies = self.node.get("responses").unwrap_or(&Value::Null);
        let statuses = ["200", "201", "202", "203", "206", "2XX", "2xx", "default"];
        let reply = statuses.iter().find_map(|status| replies.get(status));
        self.listed.document.follow(reply.ok_or("the document gives it no reply with a body")?)
    }

    fn json_content(&self, holder: &'a Value) -> Option<Schema<'a>> {
        let mut content = holder.get("content")?.as_object()?.iter().take(MAX_ITEMS);
        let (_, media) = content.find(|(media_type, _)| is_json(media_type))?;
        Some(Schema::new(self.listed.document, media.get("schema").unwrap_or(&Value::Null)))
    }

    fn speaks_json(&self, key: &str) -> bool {
        let types = self.node.get(key).or(self.listed.document.root.get(key));
        types.and_then(Value::as_array).is_none_or(|types| {
            types.is_empty() || types.iter().take(MAX_ITEMS).filter_map(Value::as_str).any(is_json)
        })
    }
}

impl<'a> Parameter<'a> {
    fn new(document: &'a Document, node: &'a Value) -> Result<Self, Reason> {
        let node = document.follow(node)?;
        let text = |key| node.get(key)?.as_str().filter(|it| schema::is_name(it));
        let (name, place) =
            text("name").zip(text("in")).ok_or("a parameter lacks a usable `name` or `in`")?;
        let required = node.get("required").is_some_and(|it| *it == true);
        // In Swagger a parameter is its own schema.
        let schema = Schema::new(document, node.get("schema").unwrap_or(node));
        Ok(Self { name, place, required, schema })
    }
}

fn whole(schema: Schema<'_>) -> Result<Schema<'_>, Reason> {
    schema.fault.clone().or_else(|| schema.each().fault).map_or(Ok(schema), Err)
}

fn is_json(media_type: &str) -> bool {
    let essence = || media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    media_type.len() < 200
        && matches!(essence(), it if it == "*/*" || it.ends_with("/json") || it.ends_with("+json"))
}
