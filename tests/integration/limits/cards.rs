//! How large a card is, how long it waits, and how many wait.

use countersign_gateway::Code;
use countersign_gateway::card::CardStatus;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::capped;
use crate::desk;
use crate::pipeline::{edit, permissive};
use crate::rig::Rig;

#[test]
fn a_card_holds_five_hundred_records_and_no_more() {
    capped(async {
        let rig = Rig::with(permissive()).await;
        let bulk = json!({"process": "close_tickets", "filter": {"queue": "bulk"}});
        let stock = |count: u32| {
            let tickets = (101..101 + count).map(|id| (id, desk::ticket(id, "bulk")));
            rig.desk.state().tickets.extend(tickets);
        };
        stock(500);
        assert_eq!(rig.ann.propose(bulk.clone()).await.shown.records.len(), 500);

        for (by_filter, by_id) in [(501, 501), (10_000, 100_000)] {
            stock(by_filter);
            let ids = Vec::from_iter((101..101 + by_id).map(|id| id.to_string()));
            for arguments in [bulk.clone(), json!({"process": "close_tickets", "ids": ids})] {
                let refused = rig.ann.call("run_process", arguments).await;
                assert_eq!(refused.code(), Some(Code::TooManyRecords));
                assert!(refused.text().contains("at most 500 records"), "{}", refused.text());
            }
        }
        assert!(rig.desk.asked("fetch").is_empty());
        assert_eq!(rig.ann.person.cards().await.unwrap().len(), 1);
    });
}

#[test]
fn a_card_waits_for_fifteen_minutes() {
    capped(async {
        let rig = Rig::with(permissive()).await;
        for (ticket, seconds, status) in [
            ("1", 15 * 60 - 1, CardStatus::Finished),
            ("2", 15 * 60, CardStatus::Expired),
            ("3", 100 * 365 * 24 * 3600, CardStatus::Expired),
        ] {
            let card = rig.ann.propose(json!({"process": "close_tickets", "ids": [ticket]})).await;
            rig.clock.advance(seconds);
            assert_eq!(rig.ann.confirm(&card).await.status, status);
        }
        assert_eq!(rig.desk.written_ids(), [1]);
    });
}

#[test]
fn a_person_has_a_hundred_pending_cards() {
    capped(async {
        let rig = Rig::with(permissive()).await;
        let costing = |cost| edit(&format!(r#"{{"cost": {cost}}}"#));
        let proposals = stream::iter(0..400).map(|cost| rig.ann.call("run_process", costing(cost)));

        let mut results: Vec<_> = proposals.buffered(8).collect().await;

        results.retain(|result| result.code().is_some());
        assert_eq!((rig.ann.person.cards().await.unwrap().len(), results.len()), (100, 300));
        for refused in results {
            assert_eq!(refused.code(), Some(Code::TooManyCards));
            assert!(refused.text().contains("100 pending cards"), "{}", refused.text());
        }
        rig.bob.propose(costing(0)).await;
    });
}
