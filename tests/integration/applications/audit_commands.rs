//! `audit`, where two applications have the same entities, ids and processes.

use std::collections::BTreeSet;

use countersign_policy::PolicyChoice;
use countersign_review::{Erasure, OpenOperator, Operator, Replayed, Selection};
use serde_json::{Value, json};

use super::{Pair, Site, close};
use crate::rig::User;

async fn operator(site: &Site) -> Operator {
    site.builder().unwrap().operator().await.unwrap()
}

fn of(application: &str) -> Selection {
    Selection { application: Some(application.into()), ..Selection::default() }
}

/// The applications of the selected entries, as they were logged.
async fn found(operator: &Operator, selection: Selection) -> Result<Value, String> {
    let mut all = BTreeSet::new();
    let note = |it: countersign_review::Listed| {
        all.insert(it.entry.get("application").and_then(Value::as_str).map(String::from));
        true
    };
    operator.list(selection, note).await.map_err(|error| error.to_string())?;
    Ok(json!(all))
}

async fn read_both(ann: &User) {
    ann.data("git__read_task", json!({"id": "1"})).await;
    ann.data("wiki__read_task", json!({"id": "1"})).await;
}

#[tokio::test]
async fn entries_are_selected_and_shown_by_application() {
    let pair = Pair::start().await;
    pair.ann.propose(close("git", "1")).await;
    let card = pair.ann.propose(close("wiki", "1")).await;
    let operator = operator(&pair).await;
    let record = |base| Selection { record: Some("1".into()), ..base };
    let process = |name: &str, base| Selection { process: Some(name.into()), ..base };
    for (selection, expected) in [
        (record(Selection::default()), json!(["git", "wiki"])),
        (record(of("git")), json!(["git"])),
        (process("close_tasks", Selection::default()), json!(["git", "wiki"])),
        (process("wiki__close_tasks", Selection::default()), json!(["wiki"])),
    ] {
        assert_eq!(found(&operator, selection).await, Ok(expected));
    }
    assert!(found(&operator, of("mail")).await.unwrap_err().contains("application `mail`"));
    let mixed = found(&operator, process("wiki__close_tasks", of("git"))).await;
    assert!(mixed.unwrap_err().contains("not of the application `git`"));

    let listed = pair.command("audit list --application wiki").await.stdout;
    assert!(
        listed.contains("propose") && listed.lines().all(|it| it.contains("application wiki")),
        "{listed}"
    );
    let shown = pair.command(&format!("audit show --card {}", card.id)).await.stdout;
    assert!(shown.starts_with(&format!("Card {} of wiki is", card.id)), "{shown}");
}

#[tokio::test]
async fn an_application_keeps_its_entries_when_it_is_renamed() {
    let pair = Pair::start().await;
    read_both(&pair.ann).await;
    pair.gateway.shutdown().await;
    // The wiki then takes the name that the other had.
    for (from, to) in [("git", "code"), ("wiki", "git")] {
        for pattern in ["[applications.#]", "application = '#'"] {
            let [from, to] = [from, to].map(|name| pattern.replace('#', name));
            pair.folder.replace("countersign.toml", &from, &to);
        }
        pair.open().await.unwrap().shutdown().await;
    }
    let operator = operator(&pair).await;
    for (name, logged) in [("code", "git"), ("git", "wiki")] {
        let selection = Selection { record: Some("1".into()), ..of(name) };
        assert_eq!(found(&operator, selection).await, Ok(json!([logged])));
    }
}

#[tokio::test]
async fn a_record_is_erased_in_one_application() {
    let pair = Pair::start().await;
    let cards =
        [pair.ann.propose(close("git", "1")).await, pair.ann.propose(close("wiki", "1")).await];
    for card in &cards {
        pair.ann.person.reject(&card.id).await.unwrap();
    }
    let operator = operator(&pair).await;
    let erase = async |application: Option<&str>| {
        let application = application.map(String::from);
        let record = Erasure::Record { id: "1".into(), entity: Some("task".into()), application };
        operator.erase(record, false, &|_, _| ()).await
    };
    assert!(erase(None).await.unwrap_err().to_string().contains("--application: git, wiki"));
    assert_eq!(erase(Some("wiki")).await.unwrap().cards, 1);
    assert!(pair.ann.person.card(&cards[0].id).await.is_ok());
    assert!(pair.ann.person.card(&cards[1].id).await.is_err());
}

#[tokio::test]
async fn a_candidate_is_tried_only_on_the_entries_that_it_would_cover() {
    let pair = Site::new().await.and("[conversation]\ntools = ['ask_user']").start().await;
    read_both(&pair.ann).await;
    pair.ann.tool_names().await;
    pair.folder.write("candidate.toml", "[[restricted]]\nkind = 'tool'\nnames = ['ask_user']");
    let operator = operator(&pair).await;
    let replay = async |name: Option<&str>, selection| {
        let settings = Some(pair.folder.path().join("candidate.toml"));
        let choice =
            PolicyChoice { source: "standard".into(), settings, name: name.map(Into::into) };
        let mut seqs = BTreeSet::new();
        let note = |seq, _| seqs.extend([seq]);
        let counts: Replayed =
            operator.replay(selection, Some(&choice), &|_, _| (), note).await.unwrap();
        let mut applications = BTreeSet::new();
        let note = |it: countersign_review::Listed| {
            let name = it.entry.get("application").and_then(Value::as_str).map(String::from);
            applications.extend(seqs.contains(&it.seq).then_some(name));
            true
        };
        operator.list(Selection::default(), note).await.unwrap();
        (json!(applications), json!(counts.candidate.unwrap().replaced), counts.unreplayable > 0)
    };
    let of_wiki = json!(["wiki__standard"]);
    let by_name = replay(Some("wiki__standard"), Selection::default()).await;
    assert_eq!(by_name, (json!([null, "wiki"]), of_wiki.clone(), false));
    assert_eq!(replay(None, of("wiki")).await, (json!(["wiki"]), of_wiki, false));
    let (_, replaced, is_refused) = replay(None, Selection::default()).await;
    assert_eq!((replaced, is_refused), (json!([]), true));
}

#[tokio::test]
async fn a_monitored_policy_must_have_been_asked_in_each_application_that_it_covers() {
    let site = Site::new().await.and("[[policy]]\nbuiltin = 'read-only'\nmonitor = true");
    let pair = site.start().await;
    pair.gateway.reload().await.unwrap();
    pair.ann.propose(close("git", "1")).await;
    let operator = operator(&pair).await;
    let report = async |selection| operator.monitor_report(selection, &|_, _| ()).await.unwrap();
    let all = report(Selection::default()).await;
    assert!(all.differences.iter().map(|it| it.application.as_deref()).eq(vec![
            Some("git");
            all.differences
                .len()
                .max(1)
        ]));
    assert!(matches!(&all.unexamined[..], [why] if why.ends_with("entry of wiki")), "{all:?}");
    assert_eq!(report(of("git")).await.unexamined, [""; 0]);
}
