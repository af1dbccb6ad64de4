//! The options that say for whom, and over which catalog, a set-up is judged.

use std::path::PathBuf;

use anyhow::Context;
use countersign_gateway::GatewayBuilder;
use countersign_gateway::application::Facts;
use countersign_review::{ReviewContext, Who};

use crate::applications::Choice;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Subject {
    /// A person who was added, as the application knows them now; or one saved with --catalog
    #[arg(long, value_name = "NAME", conflicts_with_all = ["role", "permission", "tenant", "attribute"])]
    person: Option<String>,
    /// A role of a made-up person; may be repeated
    #[arg(long)]
    role: Vec<String>,
    /// A permission of theirs; may be repeated [default: every one]
    #[arg(long)]
    permission: Vec<String>,
    /// Their tenant
    #[arg(long)]
    tenant: Option<String>,
    /// An attribute of theirs; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    attribute: Vec<String>,
    /// A catalog that `review --save` wrote. With it, the application is not called
    #[arg(long, value_name = "FILE")]
    pub catalog: Option<PathBuf>,
    #[command(flatten)]
    pub choice: Choice,
    #[command(flatten)]
    setup: Setup,
}

impl Subject {
    /// For the whole configuration.
    pub async fn builder(&self) -> anyhow::Result<GatewayBuilder> {
        // Require the store: a mistyped folder would silently omit the switches and loaded list.
        if self.setup.state.is_some() {
            self.setup.existing().await?.close().await;
        }
        Ok(self.setup.builder()?)
    }

    /// For the one application of `builder`.
    pub async fn context(&self, builder: GatewayBuilder) -> anyhow::Result<ReviewContext> {
        let mut facts = Facts::default();
        facts.tenant.clone_from(&self.tenant);
        facts.roles.extend(self.role.iter().cloned());
        facts.permissions.extend(self.permission.iter().cloned());
        for pair in &self.attribute {
            let (name, value) = pair.split_once('=').context("--attribute takes NAME=VALUE")?;
            facts.attributes.insert(name.into(), value.into());
        }
        let who = self.person.clone().map_or(Who::Anyone(facts), Who::Person);
        Ok(ReviewContext::gather(builder, who, self.catalog.clone()).await?)
    }
}
