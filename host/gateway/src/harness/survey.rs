//! Runs a scenario to collect its policy decisions, ignoring its expectations.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::evidence::Evidence;
use countersign_core::policy::Subject;
use countersign_engine::Error;
use countersign_policy::{Policy, Sandbox};
use countersign_store::TokenKind;
use secrecy::ExposeSecret;

use super::{Scenario, Stage};
use crate::Config;

pub struct Survey {
    pub config: Config,
    pub catalog: Arc<Catalog>,
    /// Each person by name, as policies see them before the first step.
    pub people: Vec<(String, Subject)>,
    /// The evidence from every step, in order.
    pub evidence: Vec<Evidence>,
    /// Every policy that it loads.
    pub policies: Vec<Policy>,
    /// Whether `catalog` is a connector's, and not a part that the scenario declares.
    pub has_connector: bool,
}

impl Scenario {
    #[doc(hidden)]
    pub async fn survey(&self, sandbox: &Sandbox) -> Result<Survey, Error> {
        let mut scenario = self.clone();
        scenario.allows_stale = true;
        let mut stage = Stage::open(sandbox, &scenario).await?;
        let people = stage.subjects().await?;
        stage.evidence = Some(Vec::new());
        let _expectations_aside = stage.play().await?;
        let evidence = stage.evidence.take().unwrap_or_default();
        let (config, catalog) = (stage.config.clone(), Arc::clone(&stage.double.catalog));
        let policies = std::mem::take(&mut stage.ever_loaded);
        let has_connector = stage.double.canned.is_some();
        stage.close().await;
        Ok(Survey { config, catalog, people, evidence, policies, has_connector })
    }
}

impl Stage {
    async fn subjects(&self) -> Result<Vec<(String, Subject)>, Error> {
        let mut subjects = Vec::new();
        for (name, tokens) in &self.people {
            let token = Digest::of(tokens.assistant.expose_secret());
            let holder =
                self.gateway.engine.store().people().holder(TokenKind::Assistant, token).await?;
            let holder = holder.ok_or(Error::Unauthenticated)?;
            let (account, application) = (self.config.account()?, &*self.double.application);
            let credential = account.shared_credential().or(holder.credential.as_ref());
            let credential = credential.ok_or(Error::Unauthenticated)?;
            let identity = account.identify(application, &holder, credential).await?;
            let identity = self.config.facts.apply(&identity.id.clone(), identity, None)?;
            let subject = Subject {
                id: identity.id,
                application: self.scenario.application_name.clone(),
                account: None,
                channel: "assistant".into(),
                assistant: holder.token.label,
                profile: holder.token.profile,
                facts: identity.facts,
                time: Some(self.scenario.time),
            };
            subjects.push((name.clone(), subject));
        }
        Ok(subjects)
    }
}
