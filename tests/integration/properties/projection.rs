//! A row holds what stands at the whitelisted paths of a reply, and nothing else of it.
//!
//! The connector picks values while it parses. The model here parses first, and then walks.

use std::cell::Cell;

use countersign_gateway::Code;
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::{Connected, for_any, runtime, text_of};
use crate::upstream::Reply;

const CONNECTOR: &str = r#"
[entities.thing]
url = "/things/{id}"
get = "/things/{id}"
list = [{ get = "/things" }]

[entities.thing.fields]
text = { cut = 100000 }
owner = "owner.name"
town = "owner.address.town"
tags = "tags[].name"
marks = "tags[].marks[]"
hidden = "owner.hidden"

[tools]
read_thing = { description = "Reads a thing.", read = "thing" }
list_things = { description = "Lists things.", list = "thing" }
"#;

const SETTINGS: &str = "fields.thing = { text = 'show', owner = 'show', town = 'show', tags = 'show', marks = 'show' }";

/// The whitelisted fields, with their paths.
const SHOWN: [(&str, &[&str]); 5] = [
    ("text", &["text"]),
    ("owner", &["owner", "name"]),
    ("town", &["owner", "address", "town"]),
    ("tags", &["tags", ITEMS, "name"]),
    ("marks", &["tags", ITEMS, "marks", ITEMS]),
];
const ITEMS: &str = "[]";

#[test]
fn any_reply_gives_exactly_the_whitelisted_values_or_a_refusal() {
    let runtime = runtime();
    let app = runtime.block_on(Connected::start(CONNECTOR, SETTINGS));
    let (shown, refused) = (Cell::new(0), Cell::new(0));
    for_any(96, (reply(), any::<bool>()), |(reply, escaped)| {
        let text = if escaped { in_ascii(&format!("{reply:#}")) } else { reply.to_string() };
        app.upstream.on("GET /things", Reply::untyped(format!("[{text}]")));
        app.upstream.on("GET /things/1", Reply::untyped(text));

        let read = runtime.block_on(app.ann.call("read_thing", json!({"id": "1"})));
        let listed = runtime.block_on(app.ann.call("list_things", json!({})));

        if let Ok(mut row) = model(&reply) {
            shown.update(|it| it + 1);
            row["url"] = json!(format!("{}/things/1", app.upstream.url));
            assert_eq!(read.data().as_ref(), Some(&row), "{}", read.head());
            assert_eq!(listed.data().unwrap()["rows"], json!([row]));
        } else {
            refused.update(|it| it + 1);
            for result in [read, listed] {
                assert_eq!(result.code(), Some(Code::ApplicationUnavailable), "{}", result.text());
                assert!(!result.text().contains("SENTINEL"));
            }
        }
    });
    assert!(shown.get() > refused.get() && refused.get() > 0, "{shown:?} and {refused:?}");
}

/// A list or an object is not where a path needs one, or is where a path needs none.
struct Misshapen;

fn model(reply: &Value) -> Result<Value, Misshapen> {
    let mut row = json!({"id": "1"});
    for (field, path) in SHOWN {
        let Some(found) = walk(reply, path)? else { continue };
        let value = if path.contains(&ITEMS) { json!(found) } else { json!(found.first()) };
        let scalars = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        if scalars.iter().any(|it| it.is_array() || it.is_object()) {
            return Err(Misshapen);
        }
        row[field] = value;
    }
    Ok(row)
}

/// All that stands at `path`, which is nothing beneath a null. `None` if a member is missing.
fn walk<'a>(value: &'a Value, path: &[&str]) -> Result<Option<Vec<&'a Value>>, Misshapen> {
    match (path, value) {
        ([], _) => Ok(Some(vec![value])),
        (_, Value::Null) => Ok(Some(vec![])),
        ([ITEMS, rest @ ..], Value::Array(items)) => {
            let each = items.iter().map(|item| walk(item, rest)).collect::<Result<Vec<_>, _>>()?;
            Ok(Some(each.into_iter().flatten().flatten().collect()))
        }
        ([name, rest @ ..], Value::Object(members)) if *name != ITEMS => {
            members.get(*name).map_or(Ok(None), |member| walk(member, rest))
        }
        _ => Err(Misshapen),
    }
}

/// Mostly what the connector declares, in any order, and with other members all over it.
fn reply() -> impl Strategy<Value = Value> {
    let list = |item: BoxedStrategy<Value>| {
        prop::collection::vec(item, 0..4).prop_map(Value::from).boxed()
    };
    // Long enough to be unescaped in pieces, whose ends then fall at any place in an escape.
    let long = (text_of(AWKWARD), 0..12_usize)
        .prop_map(|(text, lead)| json!("a".repeat(lead) + &format!("{text}🔧é").repeat(1500)));
    let text = prop_oneof![4 => scalar(), 1 => list(scalar()), 1 => long].boxed();

    let address = object(vec![("town", mostly(scalar()))]);
    let owner = object(vec![
        ("name", mostly(scalar())),
        ("hidden", Just(json!("SENTINEL")).boxed()),
        ("address", mostly(address)),
    ]);
    let tag = object(vec![("name", mostly(scalar())), ("marks", mostly(list(mostly(scalar()))))]);
    let tags = list(mostly(tag));
    object(vec![("text", mostly(text)), ("owner", mostly(owner)), ("tags", mostly(tags))]).prop_map(
        |mut reply| {
            reply["id"] = json!(1);
            reply
        },
    )
}

const AWKWARD: &[&str] = &["\"", "\\", "\\u", "\n", "\0", "},", "]", "é", "🔧"];

fn scalar() -> BoxedStrategy<Value> {
    let number = r"-?[1-9][0-9]{0,24}(\.[0-9]{1,4}0)?".prop_map(|it| it.parse().unwrap());
    prop_oneof![text_of(AWKWARD).prop_map(Value::from), number, any::<bool>().prop_map(Value::from)]
        .boxed()
}

fn mostly(expected: BoxedStrategy<Value>) -> BoxedStrategy<Value> {
    let other = vec![json!("text"), json!(7), json!([["SENTINEL"]]), json!({"other": "SENTINEL"})];
    prop_oneof![25 => expected, 3 => Just(Value::Null), 2 => prop::sample::select(other)].boxed()
}

/// Most of these `members`, among others whose names or contents are like theirs.
fn object(members: Vec<(&'static str, BoxedStrategy<Value>)>) -> BoxedStrategy<Value> {
    let like = json!({"id": 2, "text": "SENTINEL", "owner": {"name": "SENTINEL"}});
    let others = ["", "Text", "name ", "owner.name", "tags[]", "data"];
    let others = others.map(|name| (name, Just(like.clone()).boxed(), 0.15));
    let members = members.into_iter().map(|(name, value)| (name, value, 0.9)).chain(others);
    let members: Vec<_> = members
        .map(|(name, value, odds)| prop::option::weighted(odds, (Just(name.to_owned()), value)))
        .collect();
    members.prop_shuffle().prop_map(|it| Map::from_iter(it.into_iter().flatten()).into()).boxed()
}

/// The same JSON, with all but ASCII escaped, and with an escape in each key that has an `o`.
fn in_ascii(json: &str) -> String {
    let spelt = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() && byte != b'o' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04X}"),
    };
    json.encode_utf16().map(spelt).collect()
}
