//! A host's own tool that writes has a card like any other change.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use countersign_gateway::application::{Input, Kind};
use countersign_gateway::card::CardStatus;
use countersign_gateway::conversation::{
    Authoriser, Denial, HostTool, Invocation, Provided, Provider, Wait,
};
use countersign_gateway::{ActionKind, Card, Code, Refusal, ToolCall};
use futures_util::future::join_all;
use rstest::rstest;
use serde_json::{Value, json};

use crate::desk;
use crate::rig::{Folder, Rig, User};

/// Sends mail, and keeps each call. With nothing to answer, it panics.
struct Mailer {
    answer: Option<Provided>,
    sent: Mutex<Vec<Invocation>>,
    is_barred: AtomicBool,
}

impl Mailer {
    fn answering(answer: impl Into<Option<Provided>>) -> Arc<Self> {
        Arc::new(Self { answer: answer.into(), sent: Mutex::default(), is_barred: false.into() })
    }

    fn new() -> Arc<Self> {
        Self::answering(Provided::Answer(json!({"cost": 0.5, "key": desk::credential_of("bob")})))
    }

    fn count(&self) -> usize {
        self.sent.lock().unwrap().len()
    }

    /// Ann, on a further gateway of `rig` that has this as `tool`.
    async fn host(self: &Arc<Self>, rig: &Rig, tool: HostTool) -> User {
        let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
        let builder = builder.clock(rig.clock.clone()).tool(tool, self.clone());
        rig.ann.on(&builder.authoriser(self.clone()).open().await.unwrap()).await
    }
}

#[async_trait]
impl Provider for Mailer {
    async fn call(&self, invocation: &Invocation) -> Provided {
        self.sent.lock().unwrap().push(invocation.clone());
        self.answer.clone().expect("this provider fails")
    }
}

#[async_trait]
impl Authoriser for Mailer {
    async fn authorise(&self, _: &Invocation) -> Result<(), Denial> {
        if self.is_barred.load(Ordering::SeqCst) { Err("barred".into()) } else { Ok(()) }
    }
}

fn mail() -> HostTool {
    let inputs = vec![Input::new("to", Kind::TEXT).required()];
    HostTool::new("send_mail", "Sends a reminder.", ActionKind::Write, inputs)
}

async fn propose(ann: &User) -> Card {
    let mut call = ToolCall::new("send_mail", json!({"to": "bo"}));
    call.task = Some("task-1".into());
    let result = ann.assistant.invoke(call).await;
    assert_eq!(result.head()["status"], "awaiting_confirmation", "{}", result.text());
    ann.person.card(result.head()["card"].as_str().unwrap()).await.unwrap()
}

async fn receipt(ann: &User, card: &Card) -> Value {
    ann.data("get_run_status", json!({"card": card.id})).await["records"][0].clone()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hosts_write_runs_once_and_only_after_its_card_is_confirmed() {
    let (rig, mailer) = (Rig::start().await, Mailer::new());
    let (ann, elsewhere) = (mailer.host(&rig, mail()).await, mailer.host(&rig, mail()).await);
    let card = propose(&ann).await;
    assert_eq!(propose(&elsewhere).await.id, card.id);
    let shown = json!([card.shown.text, card.shown.inputs[0].pointer, card.shown.inputs[0].value]);
    assert_eq!((shown, mailer.count()), (json!([["Sends a reminder."], "/to", "bo"]), 0));

    join_all([&ann, &elsewhere].into_iter().cycle().take(6).map(|it| it.confirm(&card))).await;

    let sent = mailer.sent.lock().unwrap().clone();
    let sent: Vec<_> = sent.iter().map(|it| json!([it.person, it.task, it.arguments])).collect();
    assert_eq!(sent, [json!(["1", "task-1", {"to": "bo"}])]);
    let record = receipt(&ann, &card).await;
    assert_eq!(record["receipt"], "accepted");
    assert_eq!(record["result"], json!({"cost": 0.5, "key": "[redacted]"}));
    assert!(!rig.desk.was_touched());
}

#[tokio::test]
async fn a_hosts_write_that_is_rejected_or_expires_never_runs() {
    let (rig, mailer) = (Rig::start().await, Mailer::new());
    let ann = mailer.host(&rig, mail()).await;
    let card = propose(&ann).await;
    ann.person.reject(&card.id).await.unwrap();
    assert_eq!(ann.confirm(&card).await.status, CardStatus::Rejected);

    let card = propose(&ann).await;
    rig.clock.advance(24 * 60 * 60);

    assert_eq!((ann.confirm(&card).await.status, mailer.count()), (CardStatus::Expired, 0));
}

#[rstest]
#[case("policy", Code::UnknownTool)]
#[case("removed", Code::UnknownTool)]
#[case("redefined", Code::Changed)]
#[case("authoriser", Code::NotAuthorised)]
#[tokio::test]
async fn a_hosts_write_is_decided_again_at_confirmation(#[case] change: &str, #[case] code: Code) {
    let (rig, mailer) = (Rig::start().await, Mailer::new());
    let card = propose(&mailer.host(&rig, mail()).await).await;
    let mut tool = mail();
    match change {
        "policy" => rig.folder.append("countersign.toml", "[[policy]]\nbuiltin = 'read-only'"),
        "removed" => tool.name = "another".into(),
        "redefined" => tool.description = "Sends a final demand.".into(),
        _ => mailer.is_barred.store(true, Ordering::SeqCst),
    }

    let card = mailer.host(&rig, tool).await.confirm(&card).await;

    assert_eq!((card.refusal.map(|it| it.code), mailer.count()), (Some(code), 0));
}

#[rstest]
#[case(Some(Provided::Refused(Refusal::new(Code::InvalidValue, "No such address."))), "refused")]
#[case(Some(Provided::Unknown("It hung up.".into())), "unknown")]
#[case(Some(Provided::Wait(Wait::Confirmation, json!({}))), "unknown")]
#[case(None, "unknown")]
#[tokio::test]
async fn a_providers_failure_is_the_cards_receipt(
    #[case] answer: Option<Provided>,
    #[case] expected: &str,
) {
    let (rig, mailer) = (Rig::start().await, Mailer::answering(answer));
    let ann = mailer.host(&rig, mail()).await;
    let card = propose(&ann).await;
    for _ in 0..2 {
        ann.confirm(&card).await;
    }
    assert_eq!((&receipt(&ann, &card).await["receipt"], mailer.count()), (&json!(expected), 1));
}

#[tokio::test]
async fn a_hosts_card_can_be_followed_where_no_process_is_offered() {
    let folder = Folder::standard().with("standard.toml", "reviewed = []");
    let long = json!("x".repeat(200_000));
    let (rig, mailer) =
        (Rig::with(folder).await, Mailer::answering(Provided::Answer(long.clone())));
    let ann = mailer.host(&rig, mail()).await;
    let names = ann.tool_names().await;
    assert!(names.contains(&"get_run_status".into()) && !names.contains(&"run_process".into()));

    let card = ann.confirm(&propose(&ann).await).await;

    assert!(receipt(&ann, &card).await["result"] == long);
}

#[tokio::test]
async fn an_argument_that_no_card_can_show_gets_none() {
    let (rig, mailer) = (Rig::start().await, Mailer::new());
    let ann = mailer.host(&rig, mail()).await;
    let result = ann.call("send_mail", json!({"to": desk::credential_of("bob")})).await;
    assert!(result.code().is_some() && ann.person.cards().await.unwrap().is_empty());
    assert_eq!(mailer.count(), 0);
}

#[tokio::test]
async fn a_write_that_changes_only_the_conversation_needs_no_card() {
    let (rig, mailer) = (Rig::start().await, Mailer::new());
    let ann = mailer.host(&rig, mail().changes_only_the_conversation()).await;
    assert_eq!(ann.data("send_mail", json!({"to": "bo"})).await["cost"], 0.5);
    assert_eq!((ann.person.cards().await.unwrap().len(), mailer.count()), (0, 1));
}

#[tokio::test]
async fn a_hosts_tool_waits_for_the_approval_that_a_policy_requires() {
    use crate::approvals::deciding::{deciding, requiring};

    let rig = Rig::with(deciding(&requiring(crate::guests::RULE, Some("legal")))).await;
    let (mailer, lea) = (Mailer::new(), crate::approvals::hire(&rig, "lea", &["legal"]).await);
    let builder = rig.folder.builder().unwrap().application(rig.desk.clone());
    let gateway =
        builder.clock(rig.clock.clone()).tool(mail(), mailer.clone()).open().await.unwrap();
    let (ann, lea) = (rig.ann.on(&gateway).await, lea.on(&gateway).await);
    let card = propose(&ann).await;
    let digest = card.digest.to_string();

    let confirmed = ann.person.confirm(&card.id, &digest).await.unwrap();
    assert_eq!((confirmed.status, mailer.count()), (CardStatus::AwaitingApproval, 0));
    lea.person.approve(&card.id, &digest).await.unwrap();

    assert_eq!((ann.settled(&card).await.status, mailer.count()), (CardStatus::Finished, 1));
    assert_eq!(lea.person.card(&card.id).await.unwrap().records[0].result, None);
}
