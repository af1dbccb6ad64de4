//! Turns `defaults.toml` into a table, so that the component carries its defaults and no parser.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use toml::{Table, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=defaults.toml");
    let root: Table = fs::read_to_string("defaults.toml")?.parse()?;
    let mut entries = vec![("", "", keys(&root))];
    for (section, tables) in &root {
        for (name, entry) in tables.as_table().into_iter().flatten() {
            let entry = entry.as_table().ok_or("each entry of a section is a table")?;
            entries.push((section, name, keys(entry)));
        }
    }
    entries.sort();
    let mut rows = String::from("&[");
    for (section, name, keys) in entries {
        writeln!(rows, "({section:?}, {name:?}, {keys}),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("defaults.rs"), rows + "]")?)
}

/// As Rust, each key of `table` that holds a text or a list of them.
fn keys(table: &Table) -> String {
    let keys = table.iter().filter_map(|(key, value)| {
        let texts: Vec<_> = match value {
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            other => vec![other.as_str()?],
        };
        Some(format!("({key:?}, &{texts:?}),"))
    });
    format!("&[{}]", keys.collect::<String>())
}
