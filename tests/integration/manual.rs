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

/// The anchors of a page's headings, as GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_within_the_manual_leads_somewhere() {
    let docs = root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let (mut checked, mut broken) = (0, Vec::new());
    for page in
        pages.chain(["README.md", "SECURITY.md", "CHANGELOG.md"].map(|name| root().join(name)))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .is_ok_and(|it| anchors(&it).contains(&anchor.into()))
            };
            if !(target.exists() && (anchor.is_empty() || has_anchor())) {
                broken.push(format!("{}: {link}", page.display()));
            }
            checked += 1;
        }
    }
    assert!(checked > 100);
    assert_eq!(broken, [""; 0]);
}
