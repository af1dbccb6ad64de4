//! The command's output, files and exit codes.

use serde_json::{Value, json};

use super::{SHOP, document, giving, note};
use crate::cli::{Ended, countersign, finish};
use crate::rig::Folder;

async fn import(home: &Folder, options: &[&str]) -> Ended {
    let arguments = [&["import", "openapi", "shop.yaml"], options].concat();
    finish(countersign(home, &arguments).spawn().unwrap(), "").await
}

#[tokio::test]
async fn the_connector_goes_to_stdout_or_into_a_folder_that_is_never_overwritten() {
    let home = Folder::empty().with("shop.yaml", SHOP);
    let printed = import(&home, &[]).await;
    assert!(printed.code == 0 && printed.stderr.starts_with("Drafted 6 of 9"), "{printed:?}");
    assert_eq!(import(&home, &["--out", "new/shop"]).await.code, 0);
    let folder = home.path().join("new/shop");
    assert_eq!(std::fs::read_to_string(folder.join("connector.toml")).unwrap(), printed.stdout);

    home.write("other/countersign.toml", "# mine");
    import(&home, &["--out", "other"]).await.assert_failed(2, "countersign.toml is already there");
    assert_eq!(std::fs::read_dir(home.path().join("other")).unwrap().count(), 1);
    assert_eq!(std::fs::read(home.path().join("other/countersign.toml")).unwrap(), b"# mine");
}

#[tokio::test]
async fn the_next_steps_name_what_this_draft_needs() {
    let home = Folder::empty().with("shop.yaml", SHOP);
    let plain = import(&home, &["--out", "plain"]).await.stdout;
    assert!(plain.contains("4. Run `countersign check`") && !plain.contains("whoami"), "{plain}");

    let rows = giving(json!({"items": note()}));
    home.write(
        "shop.yaml",
        document(json!({"/notes/search": {"post": rows}}), json!({})).to_string(),
    );
    let steps = import(&home, &["--out", "other"]).await.stdout;
    assert!(
        steps.contains("choose the `account`") && steps.contains("s/^#vouch:list_notes //"),
        "{steps}"
    );
    let report: Value = import(&home, &["--json"]).await.stdout.parse().unwrap();
    assert_eq!(report["operations"][0]["off"], true);
}

#[tokio::test]
async fn json_accounts_for_every_operation_even_those_not_chosen() {
    let home = Folder::empty().with("shop.yaml", SHOP);
    let report: Value = import(&home, &["--json", "--tag", "orders"]).await.stdout.parse().unwrap();
    let operations = report["operations"].as_array().unwrap();
    assert_eq!(operations.len(), 9);
    assert_eq!(
        operations[0],
        json!({"method": "GET", "path": "/me", "skipped": "not chosen by --tag or --path"})
    );
    assert_eq!(
        operations[1],
        json!({"method": "GET", "path": "/stores/{store}/orders", "name": "list_orders"})
    );
}

#[tokio::test]
async fn a_slip_or_a_broken_document_is_told_briefly() {
    let home = Folder::empty().with("shop.yaml", SHOP);
    import(&home, &["--tag", "order"]).await.assert_failed(2, "did you mean `orders`?");
    import(&home, &["--path", "/store"]).await.assert_failed(2, "no operation is beneath `/store`");

    home.write("shop.yaml", format!("{{\"a\": \"{0}\" \"b\": \"{0}\"}}", "é".repeat(100_000)));
    let ended = import(&home, &["--out", "shop"]).await;
    ended.assert_failed(2, "shop.yaml:1: expected `,` or `}`");
    assert!(ended.stderr.len() < 1000 && !home.path().join("shop").exists());
}

#[tokio::test]
async fn the_placeholder_address_is_a_finding_and_no_store_is_bound_to_it() {
    let home = Folder::empty().with("shop.yaml", SHOP);
    assert_eq!(import(&home, &["--out", "shop"]).await.code, 0);
    let run = async |words: &[&str]| {
        let arguments = [words, &["--config", "shop/countersign.toml", "--state", "kept"]].concat();
        finish(countersign(&home, &arguments).spawn().unwrap(), "").await
    };
    for words in [&["check", "--json"][..], &["check", "--json", "--person", "ada"]] {
        let ended = run(words).await;
        let report: Value = ended.stdout.parse().unwrap();
        assert_eq!((ended.code, &report["findings"][0]["kind"]), (1, &json!("address")));
    }
    run(&["person", "add", "ada"]).await.assert_failed(2, "is a placeholder");
    run(&["switch"]).await.assert_failed(2, "is a placeholder");
    assert!(!home.path().join("kept").exists());
}
