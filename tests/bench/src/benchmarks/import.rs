//! How an import's time and memory grow with its document. Linear growth gives a ratio of 1.

use std::io::Write;

use anyhow::ensure;
use countersign_import::{Draft, Fate, Part};
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use crate::heap;
use crate::measure::{Series, interleave};
use crate::report::{Report, Target};

/// Five operations each. That makes a document of 650 operations and over 1.2 MB.
const RESOURCES: usize = 130;
const TIMES: usize = 10;
const ROUNDS: usize = 3;
const LINEAR: Target = Target::AtMost(1.5);

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    growth(report, ["JSON", "import_json_time", "import_json_memory"], |it| plain(it).to_string())?;
    growth(report, ["YAML", "import_yaml_time", "import_yaml_memory"], |it| yaml(&plain(it), 0))?;
    let names = ["Recursive", "import_references_time", "import_references_memory"];
    growth(report, names, |it| tangled(it).to_string())
}

/// One document of ten times the size, over ten of the first size.
fn growth(
    report: &mut Report,
    [kind, time, memory]: [&'static str; 3],
    text: fn(usize) -> String,
) -> anyhow::Result<()> {
    let saved = |resources| {
        let (mut file, text) = (NamedTempFile::new()?, text(resources));
        eprintln!("{} operations in {} KiB", 5 * resources, text.len() >> 10);
        file.write_all(text.as_bytes()).map(|()| file)
    };
    let (small, large) = (saved(RESOURCES)?, saved(TIMES * RESOURCES)?);
    let import = |file: &NamedTempFile| {
        let draft = Draft::from_openapi(file.path(), &Part::default())?;
        let skipped = draft.operations.iter().find(|it| !matches!(it.fate, Fate::Name(_)));
        ensure!(skipped.is_none(), "an operation was not drafted: {skipped:?}");
        Ok(())
    };
    let [one, ten] = ["one large", "ten small"].map(|size| format!("{kind}, {size}"));
    let mut all_small = || (0..TIMES).try_for_each(|_| import(&small));
    let [over, under] =
        interleave(ROUNDS, 1, [(&one, &mut || import(&large)), (&ten, &mut all_small)])?;
    report.ratio(time, &over, &under, LINEAR);
    let held = |name, file, times| {
        heap::peak(|| import(file)).map(|it| Series::of_bytes(name, [it * times]))
    };
    report.ratio(memory, &held(&one, &large, 1)?, &held(&ten, &small, TIMES)?, LINEAR);
    Ok(())
}

/// Each resource has a schema of its own.
fn plain(resources: usize) -> Value {
    let text =
        json!({"type": "string", "description": "What this is for, at some length. ".repeat(12)});
    let schema = record((0..20).map(|_| text.clone()));
    document(resources, (0..resources).map(|it| (format!("S{it}"), schema.clone())).collect())
}

/// Every operation refers to one schema that grows with the document, and whose every property is
/// that schema again. Following each reference once an operation would take quadratic time.
fn tangled(resources: usize) -> Value {
    let all = record((0..20 * resources).map(|_| reference("All")));
    let aliases =
        (0..resources).map(|it| (format!("S{it}"), json!({"allOf": vec![reference("All"); 4]})));
    document(resources, aliases.chain([("All".into(), all)]).collect())
}

fn record(properties: impl Iterator<Item = Value>) -> Value {
    let named = properties.enumerate().map(|(number, it)| (format!("p{number}"), it));
    let own = [("id", "integer"), ("name", "string")]
        .map(|(name, kind)| (name.into(), json!({"type": kind})));
    json!({"properties": own.into_iter().chain(named).collect::<Map<_, _>>()})
}

fn document(resources: usize, schemas: Map<String, Value>) -> Value {
    let content = |schema| json!({"content": {"application/json": {"schema": schema}}});
    let mut paths = Map::new();
    for number in 0..resources {
        let schema = reference(&format!("S{number}"));
        let (one, all) = (content(schema.clone()), content(json!({"items": schema})));
        let (list, read) = (json!({"responses": {"200": all}}), json!({"responses": {"200": one}}));
        let write = json!({"requestBody": one, "responses": {"200": one}});
        paths.insert(format!("/things{number}"), json!({"get": list, "post": write}));
        let item = json!({"get": read, "patch": write, "delete": {"summary": "Deletes one."}});
        paths.insert(format!("/things{number}/{{id}}"), item);
    }
    json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}})
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// `value` in block style.
fn yaml(value: &Value, indent: usize) -> String {
    let Value::Object(members) = value else { return format!(" {value}") };
    let member =
        |(key, it): (&String, _)| format!("\n{:indent$}{key:?}:{}", "", yaml(it, indent + 2));
    members.iter().map(member).collect()
}
