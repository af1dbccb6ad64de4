//! One person, with a link to one account in each application.

use countersign_gateway::card::CardStatus;
use countersign_gateway::{Code, Error};
use serde_json::json;

use super::{CONFIG, Pair, Site, WHOAMI, close, connect, ids, reads};
use crate::rig::User;
use crate::state::execute;

#[tokio::test]
async fn a_matching_name_or_id_links_nobody() {
    let pair = Pair::start().await;

    for name in ["cy", "3"] {
        let user = User::add(&pair.gateway, name, "").await;
        assert_eq!(reads(&user).await, [Some(Code::NotConnected); 2]);
    }

    assert!(pair.git.upstream.take().is_empty());
    let with_token = pair.gateway.add_person("di", pair.git.credential_of("cy").into()).await;
    assert!(matches!(with_token, Err(Error::Invalid(_))), "{with_token:?}");
}

#[tokio::test]
async fn a_credential_that_was_never_checked_makes_no_link_once_it_can_be() {
    let site = Site::new().await;
    site.folder.replace("git/connector.toml", WHOAMI, "");
    site.folder.replace(CONFIG, "[applications.git]", "[applications.git]\naccount = 'unverified'");
    let mut pair = site.start().await;
    let three = User::add(&pair.gateway, "3", "").await;
    pair.gateway.connect_person("3", "git", pair.git.credential_of("cy").into()).await.unwrap();
    assert_eq!(reads(&three).await[0], None);

    pair.folder.append("git/connector.toml", WHOAMI);
    pair.folder.replace(CONFIG, "account = 'unverified'", "");
    pair.restart().await;

    assert_eq!(reads(&three.on(&pair.gateway).await).await[0], Some(Code::CredentialRejected));
}

#[tokio::test]
async fn no_two_people_are_linked_to_one_account() {
    let pair = Pair::start().await;
    let cy = User::add(&pair.gateway, "cy", "").await;
    let (in_git, anns) = (cy.person.in_each_application().remove(0), pair.git.credential_of("ann"));
    pair.ann.person.in_each_application()[0].disconnect().await.unwrap();

    let by_operator = pair.gateway.connect_person("cy", "git", anns.as_str().into()).await;
    let by_person = in_git.connect_with(anns.as_str().into()).await;

    for error in [by_operator.unwrap_err(), by_person.unwrap_err()] {
        assert!(error.to_string().contains("linked to another person"), "{error}");
    }
    assert_eq!(reads(&cy).await[0], Some(Code::NotConnected));
    pair.gateway.disconnect_person("ann", "git").await.unwrap();
    in_git.connect_with(anns.into()).await.unwrap();
    assert_eq!(reads(&cy).await, [None, Some(Code::NotConnected)]);
}

#[tokio::test]
async fn a_link_outlasts_a_disconnection_until_the_operator_ends_it() {
    let pair = Pair::start().await;
    let in_wiki = pair.ann.person.in_each_application().remove(1);
    let connect = async |name| in_wiki.connect_with(pair.wiki.credential_of(name).into()).await;

    in_wiki.disconnect().await.unwrap();

    assert_eq!(reads(&pair.ann).await, [None, Some(Code::NotConnected)]);
    assert!(connect("cy").await.unwrap_err().to_string().contains("another account"));
    connect("ann").await.unwrap();
    pair.gateway.disconnect_person("ann", "wiki").await.unwrap();
    assert_eq!(reads(&pair.ann).await, [None, Some(Code::NotConnected)]);
    connect("cy").await.unwrap();
    assert_eq!(reads(&pair.ann).await, [None; 2]);
}

#[tokio::test]
async fn a_credential_moved_to_another_applications_row_does_not_open() {
    let pair = Pair::start().await;
    let moved = "UPDATE connections SET credential = (
                     SELECT credential FROM connections WHERE person = 'ann' AND application = 'git')
                 WHERE person = 'ann'";

    execute(&pair.folder, moved).await;

    assert_eq!(reads(&pair.ann).await, [None, Some(Code::NotConnected)]);
    assert!(pair.wiki.upstream.take().is_empty());
}

#[tokio::test]
async fn an_approver_needs_the_role_and_an_account_in_the_cards_own_application() {
    let site = Site::new().await.and(
        "[facts]\nroles = 'configuration'\n[people]\nbob.roles = ['lead']\ncy.roles = ['lead']\n\
         [applications.wiki.facts]\nroles = 'configuration'\n\
         [applications.wiki.people]\ncy.roles = ['lead']",
    );
    for file in ["git/standard.toml", "wiki/standard.toml"] {
        site.folder.append(file, "[[approvals]]\nprocess = 'close_tasks'\nrole = 'lead'");
    }
    let pair = site.start().await;
    let cy = User::add(&pair.gateway, "cy", "").await;
    connect(&pair.gateway, "cy", &pair.wiki).await;
    let mut cards = Vec::new();
    for name in ["git", "wiki"] {
        let card = pair.ann.propose(close(name, "1")).await;
        cards.push(pair.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap());
    }

    for (approver, other, card) in [(&pair.bob, &cy, &cards[0]), (&cy, &pair.bob, &cards[1])] {
        let (waiting, digest) =
            (approver.person.approvals().await.unwrap(), card.digest.to_string());
        assert_eq!(Vec::from_iter(waiting.iter().map(|it| &it.id)), [&card.id]);
        assert!(other.person.approve(&card.id, &digest).await.is_err());
        approver.person.approve(&card.id, &digest).await.unwrap();
        assert_eq!(pair.ann.settled(card).await.status, CardStatus::Finished);
    }

    for mock in [&pair.git, &pair.wiki] {
        let write = mock.upstream.take().into_iter().find(|it| it.line.starts_with("PATCH"));
        assert!(write.unwrap().headers["authorization"].ends_with(&mock.credential_of("ann")));
    }
}

#[tokio::test]
async fn people_has_the_gateways_ids_and_policies_the_accounts() {
    let site =
        Site::new().await.and("[facts]\nroles = 'configuration'\n[people.3]\nroles = ['lead']");
    let rule =
        "[[rows]]\nentity = 'task'\nfield = '/notes'\nequals = 'person'\nunless_roles = ['lead']";
    site.folder.append("wiki/standard.toml", rule);
    site.folder.replace("wiki/connector.toml", "notes = \"notes\"", "notes.for_policies = true");
    site.wiki.state().tasks[1]["notes"] = "3".into();
    site.wiki.state().tasks[2]["notes"] = "cy".into();
    let pair = site.start().await;
    let cy = User::add(&pair.gateway, "cy", "").await;
    User::add(&pair.gateway, "3", "").await;
    connect(&pair.gateway, "cy", &pair.wiki).await;

    assert_eq!(ids(&cy.data("wiki__list_tasks", json!({})).await), ["2"]);
}

#[tokio::test]
async fn a_card_runs_only_as_the_account_that_it_was_made_as() {
    let pair = Pair::start().await;
    let card = pair.ann.propose(close("wiki", "1")).await;
    let as_cy = async || {
        pair.gateway.connect_person("ann", "wiki", pair.wiki.credential_of("cy").into()).await
    };

    assert!(as_cy().await.unwrap_err().to_string().contains("person disconnect"));
    pair.gateway.disconnect_person("ann", "wiki").await.unwrap();
    as_cy().await.unwrap();

    assert_eq!(pair.ann.confirm(&card).await.status, CardStatus::Refused);
    assert!(pair.wiki.take_writes().is_empty());
    pair.ann.confirm(&pair.ann.propose(close("wiki", "1")).await).await;
    let intent = pair.entries().into_iter().find(|it| it["event"] == "intent").unwrap();
    assert_eq!([&intent["person"], &intent["account"]], ["ann", "3"]);
}
