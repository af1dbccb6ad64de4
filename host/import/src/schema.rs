//! A schema, with its references and compositions flattened.

use indexmap::IndexMap;
use serde_json::{Number, Value};

use super::Reason;
use super::document::Document;
use super::lines::is_inert;

/// The most references and compositions followed for one schema.
const MAX_PARTS: usize = 16;
/// The most items looked at, of any one list or map in the document.
pub(super) const MAX_ITEMS: usize = 256;
const MAX_CHOICES: usize = 40;
const MAX_NAME_BYTES: usize = 64;

#[derive(Clone)]
pub(super) struct Schema<'a> {
    document: &'a Document,
    /// The schemas that all apply. For `oneOf` and `anyOf`, only the first alternative is included.
    parts: Vec<&'a Value>,
    pub(super) nullable: bool,
    /// Whether any alternatives were ignored.
    pub(super) has_alternatives: bool,
    /// Whether the alternatives are of different types.
    is_mixed: bool,
    /// The `type`s that it and its alternatives name.
    named_types: Vec<&'a str>,
    /// A reference that could not be followed.
    pub(super) fault: Option<Reason>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
    File,
    List,
    Object,
    /// Only a field has this kind. See [`Schema::is_free_form`].
    Json,
    Unknown,
}

impl Kind {
    pub(super) fn is_scalar(self) -> bool {
        !matches!(self, Self::File | Self::List | Self::Object | Self::Json | Self::Unknown)
    }

    /// Its `type` in a connector file. `None` where the type is the default or is implied.
    pub(super) fn declared(self) -> Option<&'static str> {
        match self {
            Self::Integer => Some("integer"),
            Self::Decimal => Some("decimal"),
            Self::Boolean => Some("boolean"),
            Self::Date => Some("date"),
            Self::DateTime => Some("date_time"),
            Self::Json => Some("json"),
            _ => None,
        }
    }
}

impl<'a> Schema<'a> {
    pub(super) fn new(document: &'a Document, node: &'a Value) -> Self {
        let mut it = Self {
            document,
            parts: vec![node],
            nullable: false,
            has_alternatives: false,
            is_mixed: false,
            named_types: Vec::new(),
            fault: None,
        };
        let mut next = 0;
        while let Some(&part) = it.parts.get(next) {
            it.unfold(part);
            next += 1;
        }
        it
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a Value> {
        self.parts.iter().find_map(|part| part.get(key))
    }

    pub(super) fn is(&self, flag: &str) -> bool {
        self.get(flag).is_some_and(|it| *it == true)
    }

    pub(super) fn description(&self) -> &'a str {
        self.get("description").and_then(Value::as_str).unwrap_or_default()
    }

    /// Itself, unless it or its item has a reference that could not be followed.
    pub(super) fn whole(self) -> Result<Self, Reason> {
        self.fault.clone().or_else(|| self.each().fault).map_or(Ok(self), Err)
    }

    /// Whether the document leaves its shape open, or that of its items.
    pub(super) fn is_free_form(&self) -> bool {
        let is_open = |it: &Self| {
            let has_properties = it.get("properties").and_then(Value::as_object);
            it.fault.is_none()
                && match it.kind() {
                    Kind::Object => has_properties.is_none_or(|it| it.is_empty()),
                    kind => kind == Kind::Unknown,
                }
        };
        self.is_mixed || is_open(&self.each())
    }

    /// Whether it may be a scalar of several types, such as a text or a number.
    pub(super) fn has_several_scalar_types(&self) -> bool {
        let groups = [&["string"][..], &["integer", "number"], &["boolean"]];
        let named =
            groups.iter().filter(|it| it.iter().any(|name| self.named_types.contains(name)));
        named.count() > 1
    }

    /// The address of its own properties in the document, which every reference to it shares.
    pub(super) fn identity(&self) -> Option<usize> {
        let mut described = self.parts.iter().filter_map(|part| part.get("properties"));
        let first = described.next().filter(|_| described.next().is_none())?;
        Some(std::ptr::from_ref(first).addr())
    }

    /// The object that holds the fields of a JSON:API resource, if it is one.
    pub(super) fn attributes(&self) -> Option<Self> {
        let is_resource = self.properties(9).keys().all(|name| {
            ["attributes", "id", "lid", "links", "meta", "relationships", "type"].contains(name)
        });
        self.property("attributes").filter(|it| is_resource && it.get("properties").is_some())
    }

    pub(super) fn has_format(&self, format: &str) -> bool {
        self.get("format").is_some_and(|it| *it == format)
    }

    pub(super) fn kind(&self) -> Kind {
        let declared = self.parts.iter().flat_map(|part| types(part)).find(|it| *it != "null");
        match declared {
            _ if self.fault.is_some() => Kind::Unknown,
            Some("string") if self.has_format("binary") => Kind::File,
            Some("string") if self.has_format("date") => Kind::Date,
            Some("string") if self.has_format("date-time") => Kind::DateTime,
            Some("string") => Kind::Text,
            Some("integer") => Kind::Integer,
            Some("number") => Kind::Decimal,
            Some("boolean") => Kind::Boolean,
            Some("file") => Kind::File,
            Some("array") => Kind::List,
            Some("object") => Kind::Object,
            None if self.get("properties").or(self.get("additionalProperties")).is_some() => {
                Kind::Object
            }
            None if self.get("items").is_some() => Kind::List,
            None if self.choices().is_some() => Kind::Text,
            _ => Kind::Unknown,
        }
    }

    pub(super) fn item(&self) -> Self {
        Self::new(self.document, self.get("items").unwrap_or(&Value::Null))
    }

    /// A list's item, or else this schema.
    pub(super) fn each(&self) -> Self {
        if self.kind() == Kind::List { self.item() } else { self.clone() }
    }

    pub(super) fn property(&self, name: &str) -> Option<Self> {
        let found = self.parts.iter().find_map(|part| part.get("properties")?.get(name));
        found.map(|node| Self::new(self.document, node))
    }

    /// Those of the first `most` properties whose names are safe to write to the draft.
    pub(super) fn properties(&self, most: usize) -> IndexMap<&'a str, Self> {
        let all = self.parts.iter().filter_map(|part| part.get("properties")?.as_object());
        let mut found = IndexMap::new();
        for (name, node) in all.flatten().take(most).filter(|(name, _)| is_name(name)) {
            found.entry(name.as_str()).or_insert_with(|| Self::new(self.document, node));
        }
        found
    }

    pub(super) fn required(&self) -> Vec<&'a str> {
        let lists = self.parts.iter().filter_map(|part| part.get("required")?.as_array());
        lists.flatten().take(MAX_ITEMS).filter_map(Value::as_str).collect()
    }

    /// The `enum` values. They can reach a tool's schema, so each must be a name and not prose.
    pub(super) fn choices(&self) -> Option<Vec<&'a str>> {
        let all = Some(self.values()).filter(|all| all.len() <= MAX_CHOICES)?;
        let texts = all.iter().filter(|it| !it.is_null() && *it != "");
        let names = texts.map(|it| it.as_str().filter(|it| countersign_core::text::is_name(it)));
        names.collect::<Option<Vec<_>>>().filter(|names| !names.is_empty())
    }

    /// The texts among its `enum` values, unchecked.
    pub(super) fn enumerated(&self) -> Vec<&'a str> {
        self.values().iter().take(MAX_ITEMS).filter_map(Value::as_str).collect()
    }

    fn values(&self) -> &'a [Value] {
        let listed = self.get("enum").and_then(Value::as_array).map(Vec::as_slice);
        let only = self.get("const").filter(|_| !self.has_alternatives);
        listed.or(only.map(std::slice::from_ref)).unwrap_or_default()
    }

    /// The whole number under `key`.
    pub(super) fn bound(&self, key: &str) -> Option<i64> {
        let number = self.number(key)?;
        number.as_str().strip_suffix(".0").unwrap_or(number.as_str()).parse().ok()
    }

    /// Its least and greatest value. A decimal's exclusive bound is left for the server to refuse.
    pub(super) fn range(&self) -> [Option<Number>; 2] {
        let ends = [("minimum", "exclusiveMinimum", 1), ("maximum", "exclusiveMaximum", -1)];
        ends.map(|(inclusive, exclusive, inward)| {
            // OpenAPI 3.1 has a number here, and earlier versions have a flag.
            let key = if self.number(exclusive).is_some() { exclusive } else { inclusive };
            let is_exclusive = key == exclusive || self.is(exclusive);
            match self.bound(key).filter(|_| self.kind() == Kind::Integer) {
                Some(bound) => Some((bound + if is_exclusive { inward } else { 0 }).into()),
                None => self.number(key),
            }
        })
    }

    /// The number under `key`, unless it is a machine type's limit or too long for TOML.
    fn number(&self, key: &str) -> Option<Number> {
        let number = self.get(key)?.as_number().filter(|it| it.as_str().len() <= 17)?;
        let size = number.as_f64()?.abs();
        let is_limit = [2f64.powi(31), 2f64.powi(32)].iter().any(|it| (it - size).abs() <= 1.0);
        (size < 1e15 && !is_limit).then(|| number.clone())
    }

    fn unfold(&mut self, part: &'a Value) {
        let says_null = |node: &Value| types(node).any(|it| it == "null");
        self.nullable |= says_null(part)
            || ["nullable", "x-nullable"]
                .iter()
                .any(|key| part.get(key).is_some_and(|it| *it == true));
        match part.get("$ref").map(|reference| self.document.target(reference)) {
            Some(Ok(target)) => self.add(target),
            Some(Err(reason)) => self.fault = Some(reason),
            None => {}
        }
        let listed = |key| part.get(key).and_then(Value::as_array).into_iter().flatten();
        listed("allOf").take(MAX_PARTS).for_each(|it| self.add(it));
        let (nulls, others): (Vec<_>, Vec<_>) = (listed("oneOf").chain(listed("anyOf")))
            .take(MAX_PARTS)
            .partition(|it| it.get("type").is_some_and(|it| *it == "null"));
        self.nullable |= !nulls.is_empty();
        self.has_alternatives |= others.len() > 1;
        self.named_types.extend(others.iter().copied().chain([part]).flat_map(types));
        let is_open = |it: &&Value| it["type"] == "object" && it.get("properties").is_none();
        let is_scalar = |it: &&Value| types(it).any(|it| it != "object" && it != "array");
        self.is_mixed |= others.iter().any(is_open) && others.iter().any(is_scalar);
        others.first().into_iter().for_each(|it| self.add(it));
    }

    fn add(&mut self, part: &'a Value) {
        if self.parts.len() < MAX_PARTS && !self.parts.iter().any(|it| std::ptr::eq(*it, part)) {
            self.parts.push(part);
        }
    }
}

/// Whether `name` can be that of a property or a parameter in the draft.
pub(super) fn is_name(name: &str) -> bool {
    !name.is_empty() && is_inert(name, MAX_NAME_BYTES) && name.trim() == name
}

/// A schema's `type` values. OpenAPI 3.1 allows several.
fn types(node: &Value) -> impl Iterator<Item = &str> {
    let declared = node.get("type").unwrap_or(&Value::Null);
    let all = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    all.iter().take(8).filter_map(Value::as_str)
}
