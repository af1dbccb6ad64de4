//! Each call reaches one application, with that application's credential.

use rstest::rstest;

use super::{Pair, Site, close};

#[rstest]
#[case::own_accounts(Pair::start().await)]
#[case::a_shared_account(Site::with_shared_wiki().await.and("").start().await)]
#[tokio::test]
async fn a_card_changes_only_its_own_application(#[case] pair: Pair) {
    let card = pair.ann.propose(close("wiki", "1")).await;

    pair.bob.propose(close("git", "1")).await;
    pair.ann.confirm(&card).await;

    assert_eq!(pair.ann.outcomes(&card).await, ["1 accepted verified"]);
    assert_eq!(pair.wiki.take_writes(), ["PATCH /api/tasks/1"]);
    assert_eq!(pair.git.take_writes(), [""; 0]);
    pair.gateway.shutdown().await;
}
