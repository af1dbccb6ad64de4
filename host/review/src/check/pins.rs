//! Reports each tool of an MCP server whose definition is not the reviewed one.

use countersign_core::refusal::Refusal;
use countersign_core::text::{cut, inert_json, one_line};
use countersign_engine::Error;
use countersign_engine::connector::Drift;
use countersign_gateway::GatewayBuilder;
use serde_json::Value;

use super::{Checked, Remark, mends};
use crate::changes::between;

/// The most characters shown of one value.
const MAX_VALUE: usize = 4000;

/// Lists the server's tools with no person, which only a shared account can.
pub(super) async fn try_shared(
    builder: &GatewayBuilder,
    checked: &mut Checked,
) -> Result<(), Error> {
    let account = builder.config.account().ok().filter(|_| builder.config.has_address());
    match account.as_ref().and_then(|it| it.shared_credential()) {
        Some(credential) => report(builder.connect()?.0.drift(credential).await, checked),
        None => {
            let message = "they are compared only with the server's address and a credential";
            checked.untried.push(Remark::new("pin", "pins", message));
        }
    }
    Ok(())
}

pub(super) fn report(drift: Result<Vec<Drift>, Refusal>, checked: &mut Checked) {
    let drift = drift.unwrap_or_else(|refusal| {
        checked.findings.push(Remark::new("pin", "pins", refusal.message).mend(mends::SERVER));
        Vec::new()
    });
    for Drift { tool, is_used, reviewed, current } in drift {
        let subject = format!("pins.{}", one_line(&cut(&tool, 200)));
        let cause = match (reviewed, current) {
            (Some(reviewed), Some(current)) => {
                format!("its definition has changed: {}", difference(&reviewed, &current))
            }
            (Some(_), None) => "the server no longer has it".into(),
            (None, _) => "it is new".into(),
        };
        if is_used {
            let message = format!("it is closed, because {cause}");
            checked.findings.push(Remark::new("pin", subject, message).mend(mends::PIN));
        } else {
            checked.untried.push(Remark::new("pin", subject, format!("it is off, and {cause}")));
        }
    }
}

fn difference(reviewed: &Value, current: &Value) -> String {
    let show = |value: &Option<Value>| {
        value.as_ref().map_or("absent".into(), |it| cut(&inert_json(it), MAX_VALUE).into_owned())
    };
    let each = between("", reviewed, current).into_iter().map(|it| {
        format!("{} was {}, and is {}", one_line(&cut(&it.key, 200)), show(&it.old), show(&it.new))
    });
    each.reduce(|all, next| format!("{all}; {next}"))
        .unwrap_or("it is written in another way".into())
}
