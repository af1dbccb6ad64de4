//! Runs and jobs that need approval.

use countersign_gateway::Card;
use countersign_gateway::card::CardStatus::AwaitingApproval;

use super::{Site, restock};
use crate::rig::User;

/// A site where restocking needs Bob.
async fn with_approver() -> (Site, User) {
    let mut site = Site::start().await;
    site.folder.append("standard.toml", "[[approvals]]\nprocess = 'restock'\nrole = 'lead'");
    site.folder.append(
        "countersign.toml",
        "[facts]\nroles = 'configuration'\n[people.bob]\nroles = ['lead']",
    );
    site.restart().await;
    let bob = User::add(&site.gateway, "bob", "bob-credential").await;
    (site, bob)
}

async fn approve(site: &Site, bob: &User, card: &Card) {
    assert_eq!((card.status, site.qqq.writes()), (AwaitingApproval, vec![]));
    bob.person.approve(&card.id, &card.digest.to_string()).await.unwrap();
    site.ann.settled(card).await;
}

#[tokio::test]
async fn confirm_and_start_is_remembered_until_the_approval() {
    let (site, bob) = with_approver().await;
    site.qqq.offer_job(&["assistant"]);
    let card = site.ann.propose(restock()).await;
    let card = site.ann.person.confirm_and_start(&card.id, &card.digest.to_string()).await.unwrap();
    assert!(bob.person.card(&card.id).await.unwrap().approval.unwrap().starts_job);

    approve(&site, &bob, &card).await;

    assert!(
        matches!(&site.qqq.writes()[..], [job] if job.starts_with("jobs") && job.ends_with("unmarked"))
    );
}

#[tokio::test]
async fn each_card_of_a_run_needs_its_own_approval() {
    let (site, bob) = with_approver().await;
    let confirm = async |card: Card| {
        site.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap()
    };
    let first = confirm(site.ann.propose(restock()).await).await;
    approve(&site, &bob, &first).await;
    assert_eq!(site.qqq.writes().len(), 2);

    let second = site.next(&first).await;
    assert!(second.approval.is_some());
    approve(&site, &bob, &confirm(second).await).await;

    assert_eq!(site.qqq.writes(), ["review {}"]);
}
