//! The requests that need no card only because a connector file says that they change nothing.

use std::collections::BTreeSet;

use serde_json::Value;

/// Each as `POST /route` or `CALL tool`, with the rest of its request. On a route such as
/// `/graphql`, that is what says whether it reads.
pub(super) fn reads(connector: &Value) -> BTreeSet<(String, String)> {
    if connector["connector"] == "mcp" { calls(connector) } else { posts(connector) }
}

fn posts(connector: &Value) -> BTreeSet<(String, String)> {
    let (mut routes, mut pending) = (BTreeSet::new(), vec![connector]);
    while let Some(value) = pending.pop() {
        pending.extend(value.as_object().into_iter().flat_map(|it| it.values()));
        pending.extend(value.as_array().into_iter().flatten());
        if let Some(route) = value["post"].as_str().filter(|it| it.starts_with('/')) {
            let count = value["count"].as_str().or(value["count"]["path"].as_str());
            let rest = ["query", "headers", "body", "sort"].map(|key| value[key].to_string());
            let each = [route].into_iter().chain(count);
            routes.extend(each.map(|it| (format!("POST {it}"), rest.join(" "))));
        }
    }
    routes
}

fn calls(connector: &Value) -> BTreeSet<(String, String)> {
    let named = |key: &str| connector[key].as_object().into_iter().flatten();
    // Each table that may call, with its default tool and the entity that gives its variables.
    let mut tables = vec![(&connector["whoami"], None, &Value::Null)];
    for (_, entity) in named("entities") {
        let lists = entity["list"].as_array().into_iter().flatten();
        tables.extend(lists.chain([entity]).map(|table| (table, None, entity)));
    }
    let plain = named("tools").filter(|(_, it)| it["read"].is_null() && it["list"].is_null());
    tables.extend(plain.map(|(name, table)| (table, Some(name.as_str()), &Value::Null)));
    let holders = ["entities", "tools", "processes"].into_iter().flat_map(named);
    let inputs = holders.flat_map(|(_, it)| [&it["inputs"], &it["filters"]]);
    let inputs = inputs.filter_map(Value::as_object).flat_map(|it| it.values());
    let lookups = inputs.filter_map(|it| it["lookup"]["list"].as_array()).flatten();
    tables.extend(lookups.map(|table| (table, None, &Value::Null)));
    let each = tables.into_iter().filter_map(|(table, usual, entity)| {
        let own = ["arguments", "inputs", "sort"].map(|key| table[key].to_string());
        let given = ["key", "filters"].map(|key| entity[key].to_string());
        Some((
            format!("CALL {}", table["call"].as_str().or(usual)?),
            own.join(" ") + &given.join(" "),
        ))
    });
    each.collect()
}
