//! Policies judge exactly what the application gets or holds, or the call is refused.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use countersign_gateway::application::{Input, Kind};
use countersign_gateway::card::CardStatus;
use countersign_gateway::conversation::{HostTool, Invocation, Provided, Provider};
use countersign_gateway::{ActionKind, Code};
use countersign_review::Selection;
use rstest::rstest;
use serde_json::json;

use super::{beside_standard, edit};
use crate::guests::{self, Guest};
use crate::rig::{Folder, Rig};

/// Redaction takes all that follows it.
const KEY_HEADER: &str = concat!("-----BEGIN ", "PRIVATE KEY-----");

/// Refuses a call in which an argument, a record's id or a record's field is `text`.
pub fn refusing(text: &str) -> Arc<[u8]> {
    refusing_if("i32.eq", text)
}

/// Refuses a call in which one of them ends in `text`.
fn refusing_the_ending(text: &str) -> Arc<[u8]> {
    refusing_if("i32.ge_u", text)
}

/// `length_test` compares a value's length with that of `text`.
fn refusing_if(length_test: &str, text: &str) -> Arc<[u8]> {
    let length = text.len();
    let bytes = text.bytes().rev().zip(1..).map(|(byte, back)| {
        format!(
            "(i32.eq (i32.const {byte}) (i32.load8_u (i32.sub (local.get $end) (i32.const {back}))))
             (i32.and)"
        )
    });
    // Each takes the address of a text or a list: its start, and then its length.
    let any = |name: &str, size: usize, test: &str| {
        format!(
            "(func ${name} (param $list i32) (result i32) (local $at i32) (local $left i32)
               (local.set $at (i32.load (local.get $list)))
               (local.set $left (i32.load offset=4 (local.get $list)))
               (block $done (loop $each
                 (br_if $done (i32.eqz (local.get $left)))
                 (if {test} (then (return (i32.const 1))))
                 (local.set $at (i32.add (local.get $at) (i32.const {size})))
                 (local.set $left (i32.sub (local.get $left) (i32.const 1)))
                 (br $each)))
               (i32.const 0))"
        )
    };
    let past = |bytes: usize| format!("(i32.add (local.get $at) (i32.const {bytes}))");
    let fits = format!(
        "(func $fits (param $text i32) (result i32) (local $end i32)
           (if (i32.eqz ({length_test} (i32.load offset=4 (local.get $text)) (i32.const {length})))
             (then (return (i32.const 0))))
           (local.set $end (i32.add (i32.load (local.get $text)) (i32.load offset=4 (local.get $text))))
           (i32.const 1) {})",
        bytes.collect::<String>()
    );
    let is_text = "(i32.eq (i32.load8_u offset=8 (local.get $at)) (i32.const 2))";
    let leaf = format!(
        "(if (result i32) {is_text} (then (call $fits {})) (else (i32.const 0)))",
        past(12)
    );
    let record = format!("(i32.or (call $fits (local.get $at)) (call $leaves {}))", past(8));
    let decide = format!(
        "(if (result i32)
           (i32.or (call $leaves (i32.add (local.get $question) (i32.const 72)))
                   (call $records (i32.add (local.get $question) (i32.const 80))))
           (then {}) (else {}))",
        guests::refuse(),
        guests::ALLOW
    );
    let guest = Guest::new().with(&fits).with(&any("leaves", 20, &leaf));
    guest.with(&any("records", 16, &record)).call_check(&decide).build()
}

fn no_payroll() -> Folder {
    beside_standard(refusing_the_ending("payroll"))
}

#[rstest]
#[case("&token=payroll".into())]
#[case(format!("{KEY_HEADER} payroll"))]
#[case("desk-credential-of-bob".into())]
#[tokio::test]
async fn a_search_that_redaction_would_change_is_refused_and_not_sent(#[case] query: String) {
    let rig = Rig::with(no_payroll()).await;
    let search = async |query: &str| rig.ann.call("list_tickets", json!({"queue": query})).await;
    assert_eq!(search("the payroll").await.code(), Some(Code::PolicyRefused));

    let refusal = search(&query).await;
    assert_eq!(refusal.code(), Some(Code::InvalidValue));
    assert!(refusal.text().contains("`queue` holds what looks like a secret"));
    let close = json!({"process": "close_tickets", "filter": {"queue": query}});
    assert_eq!(rig.ann.call("run_process", close).await.code(), Some(Code::CannotBeShown));
    assert!(!rig.desk.was_touched());

    assert_eq!(search("sales").await.code(), None);
    let (operator, differs) = (rig.operator().await, |entry, _| panic!("entry {entry} differs"));
    let replayed = operator.replay(Selection::default(), None, &|_, _| (), differs).await;
    assert!(replayed.unwrap().same >= 3);
}

#[tokio::test]
async fn a_rule_on_a_search_binds_a_proposals_filter_too() {
    let rig = Rig::with(no_payroll()).await;
    let close = |queue: &str| json!({"process": "close_tickets", "filter": {"queue": queue}});
    assert_eq!(
        rig.ann.call("run_process", close("payroll")).await.code(),
        Some(Code::PolicyRefused)
    );
    assert!(!rig.desk.was_touched());
    assert_eq!(rig.ann.propose(close("sales")).await.shown.records.len(), 3);
}

#[tokio::test]
async fn a_record_whose_judged_field_would_be_redacted_gets_no_card() {
    let rig = Rig::with(no_payroll()).await;
    let propose = async || rig.ann.call("run_process", edit(r#"{"title": "New"}"#)).await;
    rig.desk.set(1, "cost", json!("from payroll"));
    assert_eq!(propose().await.code(), Some(Code::PolicyRefused));

    rig.desk.set(1, "cost", json!(format!("{KEY_HEADER} from payroll")));
    let refusal = propose().await;
    assert_eq!(refusal.code(), Some(Code::CannotBeShown));
    assert_eq!(refusal.data().unwrap(), json!({"id": "1"}));
    assert!(rig.ann.person.cards().await.unwrap().is_empty());

    // A secret in a field that no policy is given stops nothing.
    rig.desk.set(1, "cost", json!(5));
    rig.desk.set(1, "queue", json!(KEY_HEADER));
    let card = rig.ann.propose(edit(r#"{"title": "New"}"#)).await;
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Finished);
    assert_eq!(rig.desk.written_ids(), [1]);
}

#[derive(Default)]
struct Recording(Mutex<Vec<Invocation>>);

#[async_trait]
impl Provider for Recording {
    async fn call(&self, invocation: &Invocation) -> Provided {
        self.0.lock().unwrap().push(invocation.clone());
        Provided::Answer(json!({}))
    }
}

#[rstest]
#[tokio::test]
async fn a_conversation_tool_or_a_hosts_gets_nothing_that_policies_did_not_judge(
    #[values("search_resources", "search_wiki")] tool: &str,
) {
    let tools = "[conversation]\ntools = ['search_resources']\nresources = 'resources'";
    let folder = no_payroll().and("countersign.toml", tools).with("resources/pay.md", "payroll");
    let (rig, provider) = (Rig::with(folder).await, Arc::<Recording>::default());
    let inputs = vec![Input::new("query", Kind::TEXT)];
    let wiki = HostTool::new("search_wiki", "Searches the wiki.", ActionKind::Read, inputs);
    let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
    let ann = rig.ann.on(&builder.tool(wiki, provider.clone()).open().await.unwrap()).await;
    let search = async |query: &str| ann.call(tool, json!({"query": query})).await.code();

    assert_eq!(search("payroll").await, Some(Code::PolicyRefused));
    assert_eq!(search(&format!("{KEY_HEADER} payroll")).await, Some(Code::InvalidValue));
    assert!(provider.0.lock().unwrap().is_empty());
    assert_eq!(search("?token=[redacted]").await, None);
}

#[rstest]
#[case("2030-01-31T09:00:00Z", None)]
#[case("2030-01-31T09:00:00.5+02:00", None)]
#[case("2030-01-31T09:00:00.000+0000", None)]
#[case("2030-01-31 09:00:00+02", None)]
#[case("20300131T090000Z", Some(Code::InvalidValue))]
#[case("2030-01-31T09:00:00+00:00[Asia/Tokyo]", Some(Code::InvalidValue))]
#[tokio::test]
async fn a_time_is_taken_only_in_the_usual_form(#[case] time: &str, #[case] code: Option<Code>) {
    let rig = Rig::start().await;
    rig.desk.change_process("edit_ticket", |process| {
        process.screens[0].inputs.push(Input::new("due", Kind::DateTime));
    });
    let proposal = edit(&json!({"due": time}).to_string());
    assert_eq!(rig.ann.call("run_process", proposal).await.code(), code);
}
