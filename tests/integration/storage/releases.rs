//! What each release left in `tests/releases` keeps working: its policy, its files and its store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_gateway::{Digest, GatewayBuilder, Server};
use countersign_review::{OpenOperator, Operator, Selection};
use rstest::rstest;
use serde_json::{Value, json};

use super::listing::assert_lists_agree;
use super::process::Remote;
use super::recording::{plan, restock};
use crate::cli::{countersign, finish};
use crate::postgres::Engine;
use crate::qqq::stand_in::StandIn;
use crate::rig::{Folder, TestClock};

pub const FILES: &[&str] = &[
    "connector.toml",
    "countersign.toml",
    "recorded.json",
    "standard.toml",
    "state/countersign.db",
    "state/key",
];

/// The releases' folders, oldest first. Each is named after its last migration.
pub fn releases() -> Vec<PathBuf> {
    let all =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/releases").read_dir().unwrap();
    let folders = BTreeSet::from_iter(all.map(|it| it.unwrap().path()).filter(|it| it.is_dir()));
    assert!(folders.len() >= 2);
    folders.into_iter().collect()
}

/// A copy of a release's store, at the moment when its gateway was killed.
pub struct Released {
    pub folder: Folder,
    pub clock: Arc<TestClock>,
    recorded: Value,
    qqq: StandIn,
}

impl Released {
    pub async fn open(release: &Path) -> Self {
        let (folder, qqq) = (Folder::empty().on(Engine::Sqlite), StandIn::start().await);
        for name in FILES {
            folder.write(name, std::fs::read(release.join("gateway").join(name)).unwrap());
        }
        #[cfg(unix)]
        std::fs::set_permissions(
            folder.state(),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )
        .unwrap();
        let recorded = std::fs::read_to_string(folder.path().join("recorded.json")).unwrap();
        let recorded: Value = recorded.parse().unwrap();
        let clock = Arc::new(TestClock::at(recorded["at"].as_str().unwrap().parse().unwrap()));
        let released = Self { folder, clock, recorded, qqq };
        released.folder.replace(
            "countersign.toml",
            released.text("address"),
            &released.qqq.upstream.url,
        );
        released.builder().move_store(released.text("address")).await.unwrap();
        released
    }

    pub async fn latest() -> Self {
        Self::open(releases().last().unwrap()).await
    }

    pub fn builder(&self) -> GatewayBuilder {
        self.folder.builder().unwrap().clock(self.clock.clone())
    }

    pub async fn operator(&self) -> Operator {
        self.builder().existing_operator().await.unwrap()
    }

    /// Asserts that all that was recorded is still so, and that all that was open can go on.
    pub async fn assert_whole(&self) {
        let server = Server::bind("127.0.0.1:0").await.unwrap();
        let url = server.url().as_str().trim_end_matches('/').to_owned();
        let gateway = self.builder().open().await.unwrap();
        assert_lists_agree(&gateway.person(self.text("person_token")).await.unwrap()).await;
        tokio::spawn(server.serve(gateway, std::future::pending()));
        let ann = Remote::new(&url, self.text("assistant_token"), self.text("person_token"));

        let replies = self.recorded["replies"].as_object().unwrap();
        for (path, then) in replies {
            let mut now = ann.get(path).await;
            if let Some(budgets) = now.get_mut("budgets").and_then(Value::as_array_mut) {
                budgets.retain(|it| it["budget"] != "default rows");
            }
            assert!(includes(&now, then), "{path} was {then:#}\nand is {now:#}");
        }
        let cards = || replies.iter().filter(|(path, _)| path.starts_with("cards/"));
        assert_eq!(BTreeSet::from_iter(cards().map(|(_, it)| it["status"].as_str())).len(), 7);
        let card = |status: &str| cards().find(|(_, it)| it["status"] == status).unwrap().0;

        let operator = self.operator().await;
        let head = Some(self.text("head").parse().unwrap());
        assert_eq!(operator.verify(head, &|_, _| ()).await.unwrap().broken, None);
        let differs = |seq, finding| panic!("entry {seq}: {finding:?}");
        let replayed = operator.replay(Selection::default(), None, &|_, _| (), differs).await;
        assert!(replayed.unwrap().same >= 10);
        assert!(operator.switches(None).await.unwrap().iter().any(|switch| switch.set));
        assert!(operator.status().await.unwrap().is_some());
        for (_, then) in cards() {
            let story = operator.show(then["id"].as_str().unwrap()).await.unwrap();
            assert!(story.is_whole() && story.proposed.is_some(), "{story:?}");
            let told = json!(story);
            assert_eq!([&told["digest"], &told["status"]], [&then["digest"], &then["status"]]);
        }

        // Fingerprints and tags still match: a repeat gives what the first call made.
        let pending = card("awaiting_confirmation");
        assert_eq!(ann.propose(restock("pending")).await.as_ref(), Some(pending));
        if self.recorded["plan"].is_string() {
            assert_eq!(ann.call("update_plan", plan()).await["plan_id"], self.recorded["plan"]);
            let read =
                ann.post("tools/update_plan", json!({"plan_id": self.recorded["plan"]})).await;
            assert!(read.to_string().contains("Count the bolts"), "{read}");
            let asked = ann.call("ask_user", json!({"question": "Which shelf?"})).await;
            assert_eq!(asked["status"], "answered");
        }

        self.clock.advance(31);
        assert_eq!(ann.get(card("running")).await["status"], "interrupted");
        for card in [pending, &ann.propose(json!({"run": self.text("halted")})).await.unwrap()] {
            ann.confirm(card).await;
            ann.wait_for(card, "finished").await;
        }
        assert_eq!(self.qqq.writes()[1..], [r#"form {"reason":"pending"}"#, "review {}"]);
    }

    pub fn text(&self, key: &str) -> &str {
        self.recorded[key].as_str().unwrap()
    }
}

/// Whether `now` says all that `then` did. A later release may add keys.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

#[tokio::test]
async fn every_releases_store_migrates_whole() {
    for release in releases() {
        Released::open(&release).await.assert_whole().await;
    }
}

#[tokio::test]
async fn old_entries_replay_under_built_in_policies_that_are_no_longer_embedded() {
    let oldest = releases().remove(0);
    let released = Released::open(&oldest).await;
    let operator = released.operator().await;
    let standard = operator.status().await.unwrap().unwrap().policies[0].component;
    let builds = std::fs::read_to_string(oldest.join("builtins")).unwrap();
    assert!(builds.contains(&format!("{} standard", standard.hex())));
    assert_ne!(standard, Digest::of(countersign_sandbox::builtin("standard").unwrap()));

    let differs = |seq, finding| panic!("entry {seq}: {finding:?}");
    let replayed = operator.replay(Selection::default(), None, &|_, _| (), differs).await;
    assert!(replayed.unwrap().same >= 10);
}

#[rstest]
#[case("check --config demo/countersign.toml", "The set-up loads")]
#[case("policy test refund-policy/scenarios", "5 passed")]
#[tokio::test]
async fn every_releases_files_and_compiled_policy_still_work(
    #[case] arguments: &str,
    #[case] says: &str,
) {
    let (home, arguments) = (Folder::empty(), Vec::from_iter(arguments.split(' ')));
    for release in releases() {
        let child = countersign(&home, &arguments).current_dir(&release).spawn();
        let ended = finish(child.unwrap(), "").await;
        assert!(ended.stdout.contains(says), "{}: {ended:?}", release.display());
    }
}
