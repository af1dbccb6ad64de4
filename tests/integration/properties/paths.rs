//! No value changes which route a request takes, or adds a parameter to it.

use countersign_gateway::Code;
use proptest::prelude::*;
use serde_json::json;

use super::{Connected, for_any, runtime, text_of};
use crate::upstream::Reply;

const CONNECTOR: &str = r#"
[entities.thing]
id = "{shelf}|{slot}"
key = { shelf = { from = "shelf", pattern = "[^|]*" }, slot = { from = "slot", pattern = "[^|]*" } }
url = "/things"
get = "/shelves/{shelf}/things/{slot}"
fields.name = "name"
filters.name = { equals = "name" }
list = [{ get = "/things", query = { name = "{name}", sort = "name" } }]

[tools]
read_thing = { description = "Reads a thing.", read = "thing" }
list_things = { description = "Lists things.", list = "thing" }

[processes.ring]
takes = "none"
inputs = { bell = { required = true }, tone = { required = true } }
request = "POST /bells/{bell}/ring"
query.tone = "{tone}"
"#;

const SETTINGS: &str = "reviewed = ['ring']\nfields.thing.name = 'show'";

/// What some reader of an address takes for more than text.
const SIGNS: &[&str] = &[
    "a", ".", "..", "/", "../", "\\", "?", "#", "&sort=", ";", "%", "%2e", "%2F", "%00", "+", " ",
    "\t", "\r\n", "{slot}", "．", "é",
];

fn value() -> impl Strategy<Value = String> + Clone {
    let whole = prop::sample::select(&["", ".", "..", "%2e%2e", ".\t."][..]).prop_map(String::from);
    prop_oneof![1 => whole, 4 => text_of(SIGNS).prop_map(|it| it.replace('|', "!"))]
}

fn selects_another_route(segment: &str) -> bool {
    matches!(segment, "" | "." | "..")
}

/// The method and segments of a request's `line`, and its parameters, as a server reads them.
fn understood(line: &str) -> (Vec<String>, Vec<[String; 2]>) {
    let (route, query) = line.split_once('?').unwrap_or((line, ""));
    let (method, path) = route.split_once(" /").unwrap();
    let parameter = |pair: &str| {
        let (name, value) = pair.split_once('=').unwrap();
        [name, value].map(|it| decoded(&it.replace('+', "%20")))
    };
    let segments = std::iter::once(method).chain(path.split('/')).map(decoded);
    (segments.collect(), query.split_terminator('&').map(parameter).collect())
}

/// Only characters that no server gives a meaning may stand for themselves.
fn decoded(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes());
    while let Some(byte) = rest.next() {
        if byte == b'%' {
            let mut digit = || char::from(rest.next().unwrap()).to_digit(16).unwrap() as u8;
            bytes.push(digit() << 4 | digit());
        } else {
            assert!(byte.is_ascii_alphanumeric() || b"-._~*".contains(&byte), "in {text}");
            bytes.push(byte);
        }
    }
    String::from_utf8(bytes).unwrap()
}

#[test]
fn each_part_of_any_id_fills_exactly_its_segment() {
    let runtime = runtime();
    let app = runtime.block_on(Connected::start(CONNECTOR, SETTINGS));
    for_any(96, (value(), value()), |(shelf, slot)| {
        let id = json!({"id": format!("{shelf}|{slot}")});
        let (result, lines) = (runtime.block_on(app.ann.call("read_thing", id)), app.lines());

        if selects_another_route(&shelf) || selects_another_route(&slot) {
            assert_eq!((result.code(), lines), (Some(Code::InvalidValue), vec![]));
        } else {
            assert_eq!(lines.len(), 1, "{}", result.text());
            let (route, query) = understood(&lines[0]);
            assert_eq!(route, ["GET", "shelves", &shelf, "things", &slot]);
            assert!(query.is_empty(), "{lines:?}");
        }
    });
}

#[test]
fn any_filter_is_exactly_one_parameter() {
    let runtime = runtime();
    let app = runtime.block_on(Connected::start(CONNECTOR, SETTINGS));
    app.upstream.on("GET /things", Reply::json(json!([])));
    for_any(48, value().prop_map(|it| format!("a{it}")), |name| {
        runtime.block_on(app.ann.data("list_things", json!({"name": name})));

        let lines = app.lines();
        assert_eq!(lines.len(), 1);
        let (route, query) = understood(&lines[0]);
        assert_eq!(route, ["GET", "things"]);
        assert_eq!(query, [["name", name.as_str()], ["sort", "name"]]);
    });
}

#[test]
fn any_inputs_of_a_write_stay_in_their_places() {
    let runtime = runtime();
    let app = runtime.block_on(Connected::start(CONNECTOR, SETTINGS));
    for_any(32, (value(), value().prop_map(|it| format!("a{it}"))), |(bell, tone)| {
        let ring = json!({"process": "ring", "inputs": {"bell": bell, "tone": tone}});
        // A required input that is blank counts as left out.
        if selects_another_route(&bell) || bell.trim().is_empty() {
            let refused = runtime.block_on(app.ann.call("run_process", ring));
            assert!(matches!(refused.code(), Some(Code::InvalidValue | Code::MissingInput)));
            assert_eq!(app.lines(), [""; 0]);
        } else {
            runtime.block_on(async { app.ann.confirm(&app.ann.propose(ring).await).await });
            let lines = app.lines();
            assert_eq!(lines.len(), 1);
            let (route, query) = understood(&lines[0]);
            assert_eq!(route, ["POST", "bells", &bell, "ring"]);
            assert_eq!(query, [["tone", tone.as_str()]]);
        }
    });
}
