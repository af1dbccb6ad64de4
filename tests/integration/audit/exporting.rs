//! An export is checked with nothing but itself.

use countersign_gateway::Digest;
use countersign_review::{Break, verify_export};
use countersign_store::Head;
use rstest::rstest;
use serde_json::{Value, json};

use super::verifying::{eight_entries, verify};
use crate::cli::{countersign, finish};
use crate::rest::{application, files};
use crate::rig::{Folder, Rig, User};

pub async fn exported(rig: &Rig, after: Option<i64>) -> Vec<String> {
    let mut lines = Vec::new();
    let keep = |line| {
        lines.push(format!("{}\n", json!(line)));
        true
    };
    rig.operator().await.export(after, keep).await.unwrap();
    lines
}

#[rstest]
#[case(|_: &mut Vec<String>| (), None)]
#[case(|it: &mut Vec<String>| it[3] = it[3].replace("ticket", "tickle"), Some(Break::Edited { seq: 4 }))]
#[case(|it: &mut Vec<String>| drop(it.remove(3)), Some(Break::Removed { seq: 4 }))]
#[case(|it: &mut Vec<String>| it.insert(5, it[1].clone()), Some(Break::Reordered { seq: 2, found_at: 6 }))]
#[case(|it: &mut Vec<String>| it.truncate(6), Some(Break::CutOff { seq: 7, last: 8 }))]
#[tokio::test]
async fn tampering_with_an_export_is_named(
    #[case] tamper: fn(&mut Vec<String>),
    #[case] expected: Option<Break>,
) {
    let rig = eight_entries().await;
    let (mut lines, head) = (exported(&rig, None).await, verify(&rig, None).await.head);
    tamper(&mut lines);
    assert_eq!(verify_export(lines.concat().as_bytes(), Some(head)).unwrap().broken, expected);
}

#[tokio::test]
async fn an_export_is_checked_as_windows_powershell_saves_it() {
    let rig = eight_entries().await;
    let saved = crate::saved_files::utf16(&(exported(&rig, None).await.concat() + "\n"));
    let verified = verify_export(&saved[..], None).unwrap();
    assert_eq!((verified.head, verified.broken), (verify(&rig, None).await.head, None));
}

#[tokio::test]
async fn a_later_export_goes_on_from_an_earlier_one() {
    let rig = eight_entries().await;
    let first = exported(&rig, None).await.concat();
    let eighth = verify_export(first.as_bytes(), None).unwrap().head;
    rig.bob.tool_names().await;

    let second = exported(&rig, Some(8)).await.concat();

    let alone = |head| verify_export(second.as_bytes(), Some(head)).unwrap();
    assert_eq!((alone(eighth).start, alone(eighth).broken), (eighth, None));
    let other = Head { hash: Digest::of("other"), ..eighth };
    assert_eq!(alone(other).broken, Some(Break::Rewritten { seq: 8 }));
    assert_eq!(alone(Head { seq: 7, ..other }).broken, Some(Break::BeforeStart { seq: 7 }));
    assert_eq!(alone(Head { seq: 0, ..other }).broken, Some(Break::BeforeStart { seq: 0 }));
    let both = verify_export((first + &second).as_bytes(), None).unwrap();
    assert_eq!((both.head, both.broken), (verify(&rig, None).await.head, None));
    assert!(rig.operator().await.export(Some(10), |_| true).await.is_err());
}

#[tokio::test]
async fn the_commands_export_prune_and_check_on_a_machine_with_no_store() {
    let upstream = application().await;
    let folder = files(&upstream.url);
    let ann = User::add(&folder.builder().unwrap().open().await.unwrap(), "ann", "hers").await;
    // The log keeps it as it came, and the export must print it harmlessly without changing it.
    ann.call("read\u{202E}\u{85}", json!({})).await;
    let run = async |home: &Folder, line: &str| {
        finish(countersign(home, &Vec::from_iter(line.split(' '))).spawn().unwrap(), "").await
    };

    let export = run(&folder, "audit export --state state").await.stdout;
    let pruned = run(&folder, "audit prune --before 0s --state state").await.stdout;
    let later = run(&folder, "audit export --after 2 --state state").await.stdout;

    assert_eq!(pruned, "Pruned 2 entries, and 0 cards.\n");
    assert!(export.is_ascii());
    let entry =
        later.parse::<Value>().unwrap()["entry"].as_str().unwrap().parse::<Value>().unwrap();
    assert_eq!(entry["event"], "prune");
    let elsewhere = Folder::empty().with("all", export.clone() + &later).with("empty", "");
    let checked = run(&elsewhere, "audit verify --file all").await;
    assert!(checked.stdout.starts_with("The export is whole: 3 entries."), "{checked:?}");
    elsewhere.write("pruned", &later);
    assert_eq!(run(&elsewhere, "audit verify --file pruned").await.code, 0);
    elsewhere.write("second", export.lines().nth(1).unwrap());
    let part = run(&elsewhere, "audit verify --file second").await;
    assert!(part.code == 0 && part.stdout.contains("It goes on from 1:"), "{part:?}");
    elsewhere.write("edited", export.replace("add_person", "add_parson"));
    assert_eq!(run(&elsewhere, "audit verify --file edited").await.code, 1);
    elsewhere.write("torn", &export[..export.len() - 9]);
    run(&elsewhere, "audit verify --file torn").await.assert_failed(2, "torn: line 2 is not");
    run(&elsewhere, "audit verify --file empty").await.assert_failed(2, "holds no entries");
    let gap = run(&folder, "audit export --after 1 --state state").await;
    gap.assert_failed(2, "cannot start after entry 1");
}
