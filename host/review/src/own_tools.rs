//! The gateway's own tools and documents, beside one of several applications. Every policy is asked
//! about them, so that application's policies alone would give wrong answers.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::policy::{Facts, Subject};
use countersign_core::switch::Switches;
use countersign_engine::Error;
use countersign_engine::facts::Source;
use countersign_gateway::Config;
use countersign_policy::{PolicySet, Sandbox};

use crate::extras::Extras;
use crate::reach::Evaluator;

pub(crate) struct OwnTools {
    pub(crate) config: Config,
    pub(crate) extras: Extras,
    /// A stored person's facts for these tools.
    pub(crate) facts: Option<Arc<Facts>>,
    policies: PolicySet,
    /// Both are empty.
    catalog: Catalog,
    switches: Switches,
}

impl OwnTools {
    /// `None` unless `config` is that of one of several applications.
    pub(crate) fn beside(config: &Config, sandbox: &Sandbox) -> Result<Option<Self>, Error> {
        if config.name_among_several().is_none() {
            return Ok(None);
        }
        let config = config.of_gateway()?;
        Ok(Some(Self {
            // The application's own review reports a folder that cannot be listed.
            extras: Extras::of(&config).or_else(|_| Extras::without_documents(&config))?,
            facts: None,
            policies: PolicySet::new(config.load_policies(sandbox)?.in_force),
            catalog: Catalog::default(),
            switches: Switches::default(),
            config,
        }))
    }

    /// What decides for `subject`, and who that is here, where no application gives any fact.
    pub(crate) fn asked_by(&self, subject: &Subject) -> (Evaluator<'_>, Subject) {
        let Self { extras, policies, catalog, switches, .. } = self;
        let (profile, switches) = (extras.profiles.get(&subject.profile), Some(switches));
        let facts =
            self.facts.clone().unwrap_or_else(|| self.without_applications(&subject.facts).into());
        let subject = Subject { application: None, account: None, facts, ..subject.clone() };
        (Evaluator { policies, catalog, extras, profile, switches }, subject)
    }

    fn without_applications(&self, facts: &Facts) -> Facts {
        let mut kept = facts.clone();
        for (fact, source) in self.config.facts.sources_of(facts) {
            match fact {
                _ if source != Source::Application => {}
                "tenant" => kept.tenant = None,
                "roles" => kept.roles.clear(),
                "permissions" => kept.permissions.clear(),
                _ => kept.attributes.clear(),
            }
        }
        kept
    }
}
