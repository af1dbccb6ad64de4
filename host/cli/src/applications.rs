//! Which of several applications a verb is about, and how it reports on all of them.

use std::io::Write;

use anyhow::ensure;
use countersign_core::text;
use countersign_gateway::{Config, GatewayBuilder};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::exit::{self, Exit};
use crate::output;

#[derive(clap::Args)]
pub struct Choice {
    /// Which of the configuration's [applications.NAME] is meant
    #[arg(long, value_name = "NAME")]
    application: Option<String>,
}

impl Choice {
    /// The chosen application, or else all that `builder` has.
    pub fn any(&self, mut builder: GatewayBuilder) -> anyhow::Result<GatewayBuilder> {
        builder.config = self.among(builder.config)?;
        Ok(builder)
    }

    /// Like [`Self::any`], for a configuration alone.
    pub fn among(&self, config: Config) -> anyhow::Result<Config> {
        Ok(match &self.application {
            Some(name) => config.of_application(name)?,
            None => config,
        })
    }

    /// Exactly one application. A `name` such as `shop__refund_order` chooses it too, and is
    /// left as `refund_order`.
    pub fn one(
        &self,
        builder: GatewayBuilder,
        name: &mut Option<String>,
    ) -> anyhow::Result<GatewayBuilder> {
        let Some((owner, local)) = name.as_deref().and_then(|it| builder.config.split_name(it))
        else {
            let builder = self.any(builder)?;
            builder.config.require_one("--application")?;
            return Ok(builder);
        };
        let chosen = self.application.as_deref().unwrap_or(owner);
        ensure!(chosen == owner, "`{owner}__{local}` is not of the application `{chosen}`");
        let builder = builder.of_application(owner)?;
        *name = Some(local.into());
        Ok(builder)
    }
}

/// What a verb found in one application.
pub trait Findings: Serialize {
    fn print(&self) -> std::io::Result<()>;

    fn exit(self) -> anyhow::Result<Exit>;
}

/// Reports what `examine` finds in each application of `builder`, and ends with the highest exit
/// code. One that fails does not stop the others.
pub async fn cover<Found: Findings>(
    builder: GatewayBuilder,
    as_json: bool,
    examine: impl AsyncFn(GatewayBuilder) -> anyhow::Result<Found>,
) -> anyhow::Result<Exit> {
    if !builder.config.has_several() {
        let found = examine(builder).await?;
        match as_json {
            true => output::json(&found)?,
            false => found.print()?,
        }
        return found.exit();
    }
    let (mut worst, mut all) = (Exit::Fine, Map::new());
    for own in builder.for_each_application() {
        let name = own.config.name().unwrap_or_default().to_owned();
        if !as_json {
            (!all.is_empty()).then(|| output::line("")).transpose()?;
            output::line(format!("Application {name}:"))?;
        }
        let found = examine(own).await;
        match &found {
            _ if as_json => {}
            Ok(found) => found.print()?,
            Err(error) => output::line(format!("It could not be examined: {error:#}"))?,
        }
        all.insert(name.clone(), in_json(&found));
        worst = worst.max(found.and_then(Found::exit).unwrap_or_else(|it| failed(&name, &it)));
    }
    if as_json {
        output::json(&json!({"applications": all}))?;
    }
    Ok(worst)
}

/// One application's member of `applications`.
pub fn in_json(found: &anyhow::Result<impl Serialize>) -> Value {
    match found {
        Ok(found) => json!(found),
        Err(error) => json!({"error": text::plain(&format!("{error:#}"))}),
    }
}

/// Prints the `error` of the application called `name` to stderr, and chooses its exit code.
pub fn failed(name: &str, error: &anyhow::Error) -> Exit {
    // There is nowhere to report a failure to write to stderr.
    let _ = writeln!(std::io::stderr(), "In the application {name}:");
    exit::report(error)
}
