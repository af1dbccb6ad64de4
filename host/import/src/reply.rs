//! Whether a GET gives one record or a list, and where in its reply.

use super::Reason;
use super::fields::step;
use super::names::{plural, singular, snake};
use super::operation::Operation;
use super::schema::{Kind, MAX_ITEMS, Schema};

/// Property names under which replies commonly wrap their payload.
const WRAPPERS: [&str; 9] =
    ["content", "data", "entries", "items", "records", "result", "results", "rows", "values"];

pub(super) struct Reply<'a> {
    pub(super) is_list: bool,
    /// The path of the rows or of the record, unless that is the whole reply.
    pub(super) at: Option<String>,
    /// One row, or the record.
    pub(super) row: Schema<'a>,
    pub(super) whole: Schema<'a>,
}

impl<'a> Reply<'a> {
    pub(super) fn of(operation: &Operation<'a>) -> Result<Self, Reason> {
        let whole = operation.reply()?;
        let wrapped = unwrap(&whole, operation);
        let (at, found) = wrapped.map_or((None, whole.clone()), |(at, it)| (Some(at), it));
        let (is_list, row) = (found.kind() == Kind::List, found.each());
        match row.kind() {
            Kind::Object => Ok(Self { is_list, at, row, whole }),
            Kind::Unknown => Err("the document does not describe its reply".into()),
            Kind::File => Err("its reply is a file".into()),
            _ => Err("its reply holds bare values, and no records with fields".into()),
        }
    }
}

/// The payload and its path, if `reply` is only a wrapper.
fn unwrap<'a>(reply: &Schema<'a>, operation: &Operation<'a>) -> Option<(String, Schema<'a>)> {
    let is_scalar = |name| reply.property(name).is_some_and(|it| it.kind().is_scalar());
    if ["id", "pk", "uuid", "name"].into_iter().any(is_scalar) {
        return None;
    }
    let words = &operation.route.words;
    let is_named = |name: &str| {
        let name = snake(name);
        WRAPPERS.contains(&name.as_str())
            || words.iter().any(|word| [singular(word), plural(&singular(word))].contains(&name))
    };
    let properties = reply.properties(MAX_ITEMS);
    let holders = properties.iter().filter(|(_, it)| it.each().kind() == Kind::Object);
    let (lists, objects): (Vec<_>, Vec<_>) = holders.partition(|(_, it)| it.kind() == Kind::List);

    let nested = objects.iter().filter(|(name, _)| snake(name).ends_with("_list")).take(4);
    let mut nested = nested.filter_map(|(outer, holder)| {
        let inner = plural(snake(outer).trim_end_matches("_list"));
        let rows = holder.property(&inner).filter(|it| it.kind() == Kind::List)?;
        Some((format!("{}.{inner}", step(outer)), rows))
    });
    let named = lists.iter().chain(&objects).find(|(name, _)| is_named(name));
    // A list's wrapper has few other properties, and a record's wrapper has no scalars.
    let alone = match (lists.as_slice(), objects.as_slice()) {
        ([list], _) if properties.len() <= 4 => Some(list),
        (_, [object]) if properties.values().all(|it| !it.kind().is_scalar()) => Some(object),
        _ => None,
    };
    nested.next().or(named.or(alone).map(|&(name, it)| (step(name), it.clone())))
}
