//! The tour. Each scene makes real requests, and checks what it is about to say of the replies.

use reqwest::StatusCode;
use serde_json::{Number, Value, json};

use crate::shop::plain;
use crate::{Demo, Desk, Error, Reply, Scene, Staff};

/// What to say before the first scene.
pub const INTRODUCTION: &str = "\
A shop's back office and a gateway in front of it are starting on this machine. An assistant
works for one of the support staff. Each → is a real request, and each ← is read from its reply.";

const KETTLE: &str = "1001";
const ESPRESSO_MACHINE: &str = "1002";

/// Plays the tour on a demo of its own, and hands over each scene once it has proved true.
pub async fn tour<E: From<Error>>(mut show: impl FnMut(Scene) -> Result<(), E>) -> Result<(), E> {
    let demo = Demo::start(0).await?;
    let (support, finance) = (demo.desk(Staff::Support), demo.desk(Staff::Finance));
    show(hidden_process(support).await?)?;
    show(reserved_name(support).await?)?;
    show(masked_fields(support, finance).await?)?;
    show(refund_rule(support).await?)?;
    let (scene, card) = proposal(support).await?;
    show(scene)?;
    show(confirmation(support, &card).await?)?;
    show(verification(support, &card).await?)?;
    show(second_person(support, finance).await?)?;

    let demo = demo.with_runaway_policy().await?;
    show(runaway_policy(demo.desk(Staff::Support)).await?)?;
    Ok(demo.stop().await?)
}

/// Has the assistant at `desk` propose a refund that the rules allow.
pub async fn propose_a_refund(desk: Desk<'_>) -> Result<Reply, Error> {
    desk.call("run_process", &fair_refund()).await
}

async fn hidden_process(desk: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "A process that nobody reviewed is hidden",
        "The shop lets support erase a customer. The policy's reviewed list leaves that out.",
    );
    let names = |reply: &Reply| each(&reply.data["rows"], ", ", |row| plain(&row["id"]));
    let listed = scene.call(desk, "list_processes", json!({}), names).await?;
    scene.check(
        "only the reviewed processes",
        names(&listed) == "exchange_order, refund_order, send_invoices, ship_orders",
    )?;

    let run = |process| json!({"process": process, "ids": ["1"]});
    let hidden = scene.call(desk, "run_process", run("erase_customer"), refusal).await?;
    let missing = desk.call("run_process", &run("no_such_process")).await?;
    scene.check("an unknown process", hidden.head["code"] == "unknown_process")?;
    scene.check("the answer that a missing process gets", hidden == missing)?;
    Ok(scene)
}

async fn reserved_name(desk: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "A reserved name cannot be an input",
        "The shop's API believes whoever sends `approved_by`, so the policy reserves that name.",
    );
    let mut call = fair_refund();
    call["inputs"]["approved_by"] = "finance".into();
    let reply = scene.call(desk, "run_process", call, refusal).await?;
    scene.check("a reserved name", reply.head["code"] == "reserved_name")?;
    Ok(scene)
}

async fn masked_fields(support: Desk<'_>, finance: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "Each role sees its own whitelist of fields",
        "The shop returns the whole customer, date of birth included.",
    );
    let fields = |reply: &Reply| {
        let fields = reply.data.as_object().into_iter().flatten();
        let fields = fields.filter(|(name, _)| !["id", "url"].contains(&name.as_str()));
        fields.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
    };
    let masked = scene.call(support, "read_customer", json!({"id": "1"}), fields).await?.data;
    let clear = scene.call(finance, "read_customer", json!({"id": "1"}), fields).await?.data;
    scene.check("the address in clear, for finance", clear["email"] == "ida.marsh@example.com")?;
    let is_masked = masked["email"].as_str().is_some_and(|email| !email.contains("marsh"));
    scene.check("a masked address, for support", is_masked)?;
    let is_dropped = [masked, clear].iter().all(|it| it.get("date_of_birth").is_none());
    scene.check("no date of birth", is_dropped)?;
    Ok(scene)
}

async fn refund_rule(desk: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "A rule refuses a refund",
        "The shop would pay any amount. The team's own WebAssembly policy holds the refund rules.",
    );
    let call = refund(ESPRESSO_MACHINE, "750.00", "Leaks");
    let ruling = |Reply { data, .. }: &Reply| {
        let [policy, rule, reason] = ["policy", "rule", "reason"].map(|key| plain(&data[key]));
        format!("refused by {policy}, rule {rule}: {reason}")
    };
    let reply = scene.call(desk, "run_process", call, ruling).await?;
    scene.check("the rule `above-limit`", reply.data["rule"] == "above-limit")?;
    Ok(scene)
}

async fn proposal(desk: Desk<'_>) -> Result<(Scene, String), Error> {
    let mut scene = Scene::new(
        "What the policies allow becomes a card, and nothing more",
        "The assistant's token cannot confirm it, and the shop has still received no write.",
    );
    let link = |Reply { head, .. }: &Reply| {
        format!("{}:\n{}", plain(&head["status"]), plain(&head["url"]))
    };
    let card = scene.call(desk, "run_process", fair_refund(), link).await?.card()?.to_owned();

    let digest = json!({"digest": desk.card(&card).await?["digest"]});
    let attempt =
        desk.card_request(&card, "confirm").json(&digest).bearer_auth(desk.assistant_token());
    let answer = attempt.send().await?;
    let status = answer.status();
    let request = "POST /v1/cards/…/confirm, with the assistant's token";
    scene.note(request, &status.to_string(), answer.json().await?);
    scene.check("the assistant to be turned away", status == StatusCode::UNAUTHORIZED)?;
    scene.check("no write so far", desk.demo.shop().writes().is_empty())?;
    Ok((scene, card))
}

async fn confirmation(desk: Desk<'_>, card: &str) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "The person reads the card, and countersigns",
        "Everything is decided again. What was shown is sent once, however often they confirm.",
    );
    let pending = desk.card(card).await?;
    scene.note("GET /v1/cards/…, with the person's token", &on_card(&pending["shown"]), pending);

    desk.confirm(card).await?;
    let confirmed = desk.confirm(card).await?;
    let writes = desk.demo.shop().writes();
    let mut gist = plain(&confirmed["status"]);
    for write in &writes {
        gist += &format!("\nThe shop received: {} {}", write.line, write.body);
    }
    scene.note("POST /v1/cards/…/confirm, twice", &gist, confirmed);
    let sent: Vec<_> = writes.into_iter().map(|write| (write.from, write.body)).collect();
    let shown = (Some(desk.staff), fair_refund()["inputs"].to_string());
    scene.check("one write, of what was shown, as the person", sent == [shown])?;
    Ok(scene)
}

async fn verification(desk: Desk<'_>, card: &str) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "The assistant learns what became of it",
        "The receipt is what the shop answered. The verification is a fresh read afterwards.",
    );
    let outcomes = |reply: &Reply| {
        each(&reply.data["records"], "\n", |record| {
            let [id, receipt, verification] =
                ["id", "receipt", "verification"].map(|key| plain(&record[key]));
            let created = plain(&record["created"]["url"]);
            format!("order {id}: {receipt}, {verification}; created {created}")
        })
    };
    let reply = scene.call(desk, "get_run_status", json!({"card": card}), outcomes).await?;
    let record = &reply.data["records"][0];
    let is_done = record["receipt"] == "accepted" && record["verification"] == "verified";
    scene.check("an accepted and verified refund", is_done)?;
    Ok(scene)
}

async fn second_person(support: Desk<'_>, finance: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "A large refund needs finance too",
        "Each is told in the shop's chat. A notice has no value from the record, only a link.",
    );
    let (shop, chat) = (support.demo.shop(), support.demo.chat());
    let needs = |reply: &Reply| {
        let roles = each(&reply.data["approval"]["roles"], ", ", plain);
        format!("{}, and then the approval of {roles}", plain(&reply.head["status"]))
    };
    let call = refund(ESPRESSO_MACHINE, "249.00", "Leaks");
    let reply = scene.call(support, "run_process", call, needs).await?;
    scene.check(
        "a card that needs finance",
        reply.data["approval"]["roles"] == json!(["finance"]),
    )?;
    let card = reply.card()?.to_owned();
    chat.notice(Staff::Support, &card, "waits for you").await?;

    let waiting = support.confirm(&card).await?;
    let asked = chat.notice(Staff::Finance, &card, "waits for your approval").await?;
    let gist = format!("{}\n{}", plain(&waiting["status"]), in_chat(&asked));
    scene.note("POST /v1/cards/…/confirm", &gist, waiting);
    scene.check("no write without finance", shop.writes().len() == 1)?;

    finance.approve(&card).await?;
    let told = chat.notice(Staff::Support, &card, "is done").await?;
    let done = support.card(&card).await?;
    let [receipt, verification] = ["receipt", "verification"].map(|it| &done["records"][0][it]);
    let is_done = receipt == "accepted" && verification == "verified";
    let gist = format!("{}, {}\n{}", plain(receipt), plain(verification), in_chat(&told));
    scene.note("POST /v1/cards/…/approve (as finance)", &gist, done);
    scene.check("an accepted and verified refund", is_done)?;
    let senders: Vec<_> = shop.writes().into_iter().map(|write| write.from).collect();
    scene.check("one more write, as support", senders == [Some(Staff::Support); 2])?;
    Ok(scene)
}

/// A notice without its link, which is in angle brackets.
fn in_chat(notice: &str) -> String {
    format!("Chat: {}", notice.split('<').next().unwrap_or_default().trim())
}

async fn runaway_policy(desk: Desk<'_>) -> Result<Scene, Error> {
    let mut scene = Scene::new(
        "A runaway policy is stopped",
        "Someone adds a policy that loops for ever. The call fails closed, and the gateway lives on.",
    );
    let fault = |Reply { head, data }: &Reply| {
        let [code, policy, fault] = [&head["code"], &data["policy"], &data["fault"]].map(plain);
        format!("{code}: {policy} {fault}")
    };
    let reply = scene.call(desk, "run_process", fair_refund(), fault).await?;
    let is_named = fault(&reply) == "policy_fault: runaway-policy ran out of fuel";
    scene.check("the policy and its limit, by name", is_named)?;
    scene.check("no further write", desk.demo.shop().writes().len() == 2)?;
    let next = desk.call("list_processes", &json!({})).await?;
    scene.check("an answer to the next call", next.head["status"] == "ok")?;
    Ok(scene)
}

fn fair_refund() -> Value {
    refund(KETTLE, "19.90", "Dented")
}

/// The amount is given as text, since a float would lose its last zero.
fn refund(order: &str, amount: &str, reason: &str) -> Value {
    let inputs = json!({"amount": amount.parse::<Number>().ok(), "reason": reason});
    json!({"process": "refund_order", "ids": [order], "inputs": inputs})
}

fn refusal(reply: &Reply) -> String {
    format!("{}:\n{}", plain(&reply.head["code"]), plain(&reply.head["message"]))
}

fn on_card(shown: &Value) -> String {
    let pair = |item: &Value, [key, value]: [&str; 2]| (plain(&item[key]), plain(&item[value]));
    let records = each(&shown["records"], ", ", |record| {
        let (id, title) = pair(record, ["id", "title"]);
        format!("{id} ({title})")
    });
    let inputs = each(&shown["inputs"], ", ", |input| {
        let (label, value) = pair(input, ["label", "value"]);
        format!("{label} {value}")
    });
    let (label, side_effects) = (plain(&shown["label"]), each(&shown["side_effects"], " ", plain));
    format!("{label}: {records}, {inputs}\n{side_effects}")
}

fn each(list: &Value, separator: &str, describe: impl Fn(&Value) -> String) -> String {
    list.as_array().into_iter().flatten().map(describe).collect::<Vec<_>>().join(separator)
}
