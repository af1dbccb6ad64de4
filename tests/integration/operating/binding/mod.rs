//! A restriction binds, or the set-up does not load.

mod calling;
mod loading;
mod qqq;

use countersign_gateway::{Error, GatewayBuilder};
use countersign_review::{CheckOptions, Checked, check};

/// What `check --person` finds, each with its line.
async fn findings(builder: GatewayBuilder, person: &str) -> Result<String, Error> {
    let tryout = CheckOptions { person: person.into(), given: Default::default() };
    let Checked { findings, .. } = check(builder, Some(tryout)).await?;
    let names = findings.iter().filter(|it| it.kind == "unknown_name");
    Ok(names
        .map(|it| format!("{}: {}\n", it.line.as_deref().unwrap_or(&it.subject), it.message))
        .collect())
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in: {text}");
}
