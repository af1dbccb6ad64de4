//! A mistake in a connector file stops the start, with its file, line and cause.

use serde::Deserialize;

use super::files;
use crate::rig::Folder;

/// Loading sends nothing, so nothing listens here.
const NOWHERE: &str = "http://127.0.0.1";

#[derive(Deserialize)]
struct Mistakes {
    mistakes: Vec<Mistake>,
}

/// Text of `connector.toml`, what it is changed to, and part of the complaint about that line.
#[derive(Deserialize)]
struct Mistake(String, String, String);

#[tokio::test]
async fn each_mistake_is_reported_at_its_line() {
    let original = include_str!("connector.toml");
    let Mistakes { mistakes } = toml::from_str(include_str!("mistakes.toml")).unwrap();
    let folder = files(NOWHERE);
    let mut misreported = Vec::new();
    for Mistake(from, to, cause) in mistakes {
        let (before, _) = original.split_once(&from).unwrap_or_else(|| panic!("no {from}"));
        let line = 1 + before.matches('\n').count() + to.matches('\n').count();
        folder.write("connector.toml", original.replacen(&from, &to, 1));
        let said = folder.builder().unwrap().open().await.err();
        let said = said.map_or("it loaded".into(), |error| error.to_string());
        if !said.contains(&format!("connector.toml:{line}: ")) || !said.contains(&cause) {
            misreported.push(format!("{to}\n  expected line {line}: {cause}\n  {said}"));
        }
    }
    assert!(misreported.is_empty(), "{}", misreported.join("\n"));
}

#[tokio::test]
async fn the_example_in_the_manual_loads() {
    let manual = include_str!("../../../docs/connector.md");
    let config = format!("application = {{ connector = \"connector.toml\", url = \"{NOWHERE}\" }}");
    let folder = Folder::empty()
        .with("countersign.toml", config)
        .with("connector.toml", manual.split("```").nth(1).unwrap().trim_start_matches("toml"));
    folder.builder().unwrap().open().await.unwrap();
}

#[tokio::test]
async fn the_gitea_example_loads() {
    let folder = Folder::empty()
        .with("countersign.toml", include_str!("../../../examples/gitea/countersign.toml"))
        .with("connector.toml", include_str!("../../../examples/gitea/connector.toml"))
        .with("standard.toml", include_str!("../../../examples/gitea/standard.toml"));
    folder.replace("countersign.toml", "url_env = \"GITEA_URL\"", &format!("url = \"{NOWHERE}\""));
    folder.builder().unwrap().open().await.unwrap();
}
