//! An entity's fields: the scalars of its rows.

use serde_json::{Value, json};

use super::lines::{Lines, sparse};
use super::names::{Names, snake};
use super::schema::{Kind, MAX_ITEMS, Schema};
use crate::heuristics;

const MAX_FIELDS: usize = 40;
/// How many properties of a nested object are examined, if it has none of `NAMING`.
const MAX_NESTED: usize = 6;
/// The properties that name a record, best first.
pub(super) const NAMING: [&str; 7] =
    ["title", "login", "username", "full_name", "name", "subject", "reference"];

pub(super) struct Field {
    pub(super) name: String,
    pub(super) path: String,
    /// The kind of the value, or of each item of a list.
    pub(super) kind: Kind,
    pub(super) is_list: bool,
    pub(super) secret: bool,
}

#[derive(Default)]
pub(super) struct Fields {
    pub(super) kept: Vec<Field>,
    left_out: Vec<String>,
}

impl Fields {
    /// The fields of `rows`, which come from a route with the words `place`.
    pub(super) fn of(rows: &[&Schema<'_>], place: &[String]) -> Self {
        let mut found = Vec::<Field>::new();
        let mut nested = Vec::new();
        for (name, schema) in rows.iter().flat_map(|row| row.properties(MAX_ITEMS)) {
            let (each, is_list) = (schema.each(), schema.kind() == Kind::List);
            let path = step(name) + if is_list { "[]" } else { "" };
            if each.kind().is_scalar() && !schema.is("writeOnly") {
                found.push(Field::new(name.into(), path, &each, is_list, place));
            } else if each.kind() == Kind::Object && nested.len() < MAX_FIELDS {
                nested.extend(leaves(&each).into_iter().map(|(leaf, schema)| {
                    let (name, path) = (format!("{name}_{leaf}"), format!("{path}.{}", step(leaf)));
                    Field::new(name, path, &schema, is_list, place)
                }));
            }
        }

        // The gateway reserves `id` and `url`.
        let (mut fields, mut names) = (Self::default(), Names::without(["id", "url"]));
        for mut field in found.into_iter().chain(nested) {
            if fields.at(&field.path).is_some() {
                continue;
            }
            let is_needed = field.secret || NAMING.contains(&field.path.as_str());
            if fields.kept.len() < MAX_FIELDS * (1 + usize::from(is_needed)) {
                let name = snake(&field.name);
                field.name = names.take(&[&name, &format!("own_{name}")], &field.path);
                fields.kept.push(field);
            } else {
                fields.left_out.push(field.path);
            }
        }
        fields
    }

    /// The field that is read from `path`.
    pub(super) fn at(&self, path: &str) -> Option<&Field> {
        self.kept.iter().find(|field| field.path == path)
    }

    /// The field that matches a parameter or input called `name`.
    pub(super) fn called(&self, name: &str) -> Option<&Field> {
        let name = snake(name);
        self.kept.iter().find(|field| field.name == name)
    }

    pub(super) fn write(&self, lines: &mut Lines) {
        for field in &self.kept {
            let kind = field.kind.declared().filter(|_| !field.is_list);
            if kind.is_none() && !field.secret {
                lines.set(&field.name, field.path.as_str());
                continue;
            }
            let from = if field.path == field.name { Value::Null } else { json!(field.path) };
            lines.set(
                &field.name,
                sparse(json!({"from": from, "type": kind, "secret": field.secret})),
            );
            if field.secret {
                lines.guess("a secret");
            }
        }
        lines.listing("left out, for brevity", &self.left_out);
    }
}

impl Field {
    fn new(name: String, path: String, of: &Schema<'_>, is_list: bool, place: &[String]) -> Self {
        let kind = of.kind();
        let secret = of.has_format("password")
            || match kind {
                Kind::Text => heuristics::is_secret(&name, place),
                Kind::Integer | Kind::Decimal => heuristics::is_secret_number(&name),
                _ => false,
            };
        Self { name, path, kind, is_list, secret }
    }
}

/// What is taken from a nested object: the property that names it, or else its first scalars.
fn leaves<'a>(object: &Schema<'a>) -> Vec<(&'a str, Schema<'a>)> {
    let named = NAMING.into_iter().filter_map(|name| Some((name, object.property(name)?)));
    let is_scalar = |(_, schema): &(_, Schema<'_>)| schema.kind().is_scalar();
    match named.into_iter().find(is_scalar) {
        Some(leaf) => vec![leaf],
        None => object.properties(MAX_NESTED).into_iter().filter(is_scalar).collect(),
    }
}

/// The property `name` as one step of a path.
pub(super) fn step(name: &str) -> String {
    let escape = |it: char| r".[]{}\".contains(it).then_some('\\').into_iter().chain([it]);
    name.chars().flat_map(escape).collect()
}
