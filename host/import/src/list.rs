//! Drafts a list's paging and filters from its query parameters.

use serde_json::{Map, Value, json};

use super::Reason;
use super::application::Application;
use super::fields::{Fields, step};
use super::lines::{Lines, sparse};
use super::names::{Names, snake};
use super::operation::Parameter;
use super::schema::{self, Kind};
use crate::heuristics;
use crate::operation::Operation;
use crate::reply::Reply;

const SEARCHES: [&str; 4] = ["q", "query", "search", "keyword"];
const MAX_FILTERS: usize = 12;
/// The default page size. A size above the server's cap would hide rows, but a lower one is safe.
const DEFAULT_PAGE_SIZE: i64 = 20;

/// A GET whose reply schema could be interpreted.
pub(super) struct Get<'a> {
    /// Its index among the document's operations.
    pub(super) index: usize,
    pub(super) operation: Operation<'a>,
    pub(super) reply: Reply<'a>,
}

pub(super) struct List {
    /// Its entry of `[paging]`.
    pub(super) paging: Option<Value>,
    pub(super) query: Map<String, Value>,
    pub(super) filters: Lines,
}

impl List {
    /// `names` holds the names already taken, which the filters must avoid.
    pub(super) fn new(
        get: &Get<'_>,
        fields: &Fields,
        mut names: Names,
        application: &Application,
    ) -> Result<Self, Reason> {
        let mut list = Self { paging: paging(get), query: Map::new(), filters: Lines::default() };
        let is_paging = |name: &str| {
            let named = |key| list.paging.as_ref().is_some_and(|it| it[key] == name);
            ["page", "offset", "cursor", "size"].into_iter().any(named)
        };
        let parameters: Vec<_> =
            get.operation.parameters("query").filter(|it| !is_paging(it.name)).collect();
        let (mut identities, mut unused) = (Vec::new(), Vec::new());
        for parameter @ &Parameter { name, required, .. } in parameters {
            let is_identity = application.forbids(name) || heuristics::is_identity(name);
            let has_room = required || SEARCHES.contains(&name) || list.query.len() < MAX_FILTERS;
            match filter(parameter, fields).filter(|_| has_room && !is_identity) {
                Some((filter, why)) => {
                    let own = names.take(&[&snake(name), &format!("by_{}", snake(name))], name);
                    list.filters.set(format_args!("filters.{own}"), filter).guess(why);
                    list.query.insert(name.into(), format!("{{{own}}}").into());
                }
                None if required => {
                    let constant =
                        constant(parameter).filter(|_| !is_identity).ok_or_else(|| {
                            format!(
                                "it requires the parameter `{name}`, which no filter can stand for"
                            )
                        })?;
                    list.filters.comment(format_args!("guess: the value sent as `{name}`"));
                    list.query.insert(name.into(), constant);
                }
                None if is_identity => identities.push(name),
                None => unused.push(name),
            }
        }
        list.filters.listing("identity: parameters that are not offered", &identities);
        list.filters.listing("parameters that are not drafted", &unused);
        Ok(list)
    }
}

/// The filter that `parameter` stands for, and what is guessed about it.
fn filter(parameter: &Parameter<'_>, fields: &Fields) -> Option<(Value, &'static str)> {
    let Parameter { name, required, schema, .. } = parameter;
    let kind = schema.kind();
    if kind == Kind::Text && SEARCHES.contains(name) {
        // A search can reveal any field that it covers, and documents do not list those fields.
        let texts = fields.kept.iter().filter(|it| it.kind == Kind::Text && !it.secret);
        let texts: Vec<_> = texts.map(|field| field.name.as_str()).collect();
        let search = sparse(json!({"search": texts, "required": required}));
        return (!texts.is_empty()).then_some((search, "keep only the fields that it searches"));
    }
    let field = fields.called(name).filter(|it| !it.secret && it.kind == kind)?;
    let choices = schema.choices().filter(|_| kind == Kind::Text);
    let any = choices.iter().flatten().find(|it| ["all", "any"].contains(it));
    let test = if field.is_list { "contains" } else { "equals" };
    let filter = json!({
        "type": kind.declared(), "choices": choices, "any": any, test: field.name, "required": required,
    });
    Some((sparse(filter), "from its name"))
}

/// The value for a parameter that must be sent, where the document suggests one.
fn constant(parameter: &Parameter<'_>) -> Option<Value> {
    let schema = &parameter.schema;
    match schema.get("default") {
        Some(Value::Bool(flag)) => Some((*flag).into()),
        Some(Value::Number(_)) => schema.bound("default").map(Into::into),
        Some(Value::String(text)) if schema::is_name(text) && !text.contains(['{', '}']) => {
            Some(text.as_str().into())
        }
        _ => schema.choices()?.first().map(|&it| it.into()),
    }
}

fn paging(Get { operation, reply, .. }: &Get<'_>) -> Option<Value> {
    let parameter = |names: &[&str]| {
        let mut query = operation.parameters("query");
        query.find(|it| names.contains(&snake(it.name).as_str()))
    };
    let beside_rows = |names: &[&str], kind| {
        let holders = [("", Some(reply.whole.clone())), ("meta.", reply.whole.property("meta"))];
        let mut holders = holders.into_iter().filter(|_| reply.at.is_some());
        holders.find_map(|(prefix, holder)| {
            let mut properties = holder?.properties(32).into_iter();
            let (name, _) = properties
                .find(|(name, it)| it.kind() == kind && names.contains(&&*snake(name)))?;
            Some(format!("{prefix}{}", step(name)))
        })
    };

    let size = parameter(&["limit", "per_page", "page_size", "size", "max", "max_results"]);
    let most = size.and_then(|it| it.schema.bound("maximum").or(it.schema.bound("default")));
    let most = most.filter(|&most| most > 0).map_or(DEFAULT_PAGE_SIZE, |most| most.min(100));
    let next = beside_rows(&["next_cursor", "next_page_token", "next_token", "cursor"], Kind::Text);
    let cursor = parameter(&["cursor", "page_token", "next_token", "after"]).zip(next);
    let page = parameter(&["page", "page_number", "page_no"]);
    let offset = parameter(&["offset", "first", "skip", "start", "start_at"]);
    let mut paging = match (cursor, page, offset) {
        (Some((cursor, next)), ..) => json!({"cursor": cursor.name, "next": next}),
        (_, Some(page), _) => {
            let first = page.schema.bound("default").or(page.schema.bound("minimum"));
            json!({"page": page.name, "first": first.filter(|&first| first == 0)})
        }
        (_, _, Some(offset)) => json!({"offset": offset.name}),
        _ => size.map(|_| json!({}))?,
    };
    let total = beside_rows(&["total", "total_count", "total_elements", "count"], Kind::Integer);
    let header =
        operation.reply_headers().find(|it| matches!(&*snake(it), "x_total_count" | "x_total"));
    paging["size"] = json!(size.map(|it| it.name));
    paging["most"] = most.into();
    paging["total_header"] = json!(header.filter(|_| total.is_none()));
    paging["total"] = json!(total);
    Some(sparse(paging))
}
