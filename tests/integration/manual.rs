//! The manual stays true to the tree.

use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The text of every Rust and Python file beneath `folder`.
fn sources(folder: &Path) -> String {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let each = paths.map(|path| match path.extension().and_then(|it| it.to_str()) {
        Some("rs" | "py") => std::fs::read_to_string(path).unwrap(),
        None if path.is_dir() && !path.ends_with("target") => sources(&path),
        _ => String::new(),
    });
    each.collect()
}

#[test]
fn every_test_that_a_guarantee_names_exists() {
    let folders = ["tests/integration", "tests/e2e", "host/core/src", "policies"];
    let sources = folders.map(|folder| sources(&root().join(folder))).concat();
    let page = std::fs::read_to_string(root().join("docs/guarantees.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with('|'));
    let mut named: Vec<_> = rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect();
    assert!(named.len() > 100);

    named.retain(|name| !["fn", "def"].iter().any(|it| sources.contains(&format!("{it} {name}("))));

    assert_eq!(named, [""; 0]);
}
