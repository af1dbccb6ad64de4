//! A name that names nothing is an error in every audit command, and never an empty answer.

use countersign_review::Selection;
use serde_json::json;

use super::{listed, run};
use crate::rest::{application, files};
use crate::rig::{Rig, User};

#[tokio::test]
async fn an_unknown_name_is_an_error_with_the_nearest_one() {
    let upstream = application().await;
    let folder = files(&upstream.url);
    let sam = User::add(&folder.builder().unwrap().open().await.unwrap(), "sam", "his").await;
    sam.data("read_note", json!({"id": "1"})).await;

    for (arguments, words) in [
        ("list --entity notes", "entity `notes`; did you mean `note`?"),
        ("list --person smm", "`smm`; did you mean `sam`?"),
        ("list --process finnish", "did you mean `finish`?"),
        ("list --tenant acne", "did you mean `acme`?"),
        ("list --card 0123", "the log has no card `0123`"),
        ("list --record 001", "did you mean `1`?"),
        ("list --since 1d --until 30d", "no time is both"),
        ("replay --entity notes", "did you mean `note`?"),
        ("monitor --person smm", "did you mean `sam`?"),
        ("erase --record 1 --entity notes", "did you mean `note`?"),
        ("erase --person smm", "did you mean `sam`?"),
    ] {
        run(&folder, &format!("audit {arguments}")).await.assert_failed(2, words);
    }
    for arguments in ["--entity folder --record 1", "--process finish", "--record 2"] {
        let ended = run(&folder, &format!("audit list {arguments}")).await;
        assert_eq!((ended.code, ended.stdout.as_str()), (0, ""), "{ended:?}");
    }
    let erased = run(&folder, "audit erase --record 1").await.stdout;
    assert!(erased.starts_with("Erased the evidence of 1 entry"), "{erased}");
    assert!(erased.contains("Not searched: backups"), "{erased}");
}

#[tokio::test]
async fn a_name_that_only_the_log_still_knows_stays_valid() {
    let rig = Rig::start().await;
    rig.ann.propose(crate::pipeline::close_sales()).await;
    rig.operator().await.remove_person("ann").await.unwrap();
    rig.desk.state().catalog = Default::default();

    let selection = Selection {
        person: Some("ann".into()),
        entity: Some("ticket".into()),
        process: Some("close_tickets".into()),
        ..Selection::default()
    };

    assert_eq!(listed(&rig, selection).await[0]["event"], "propose");
}
