//! A team's own configuration as a scenario runs it: with its rules, and with no way out.

use std::sync::Arc;

use countersign_core::policy::Facts;
use countersign_engine::facts::Source;
use countersign_files::{ConfigError, Place, TomlFile};
use countersign_policy::PolicyTable;
use toml::Spanned;

use super::scenario::without_real_time;
use super::{Config, Connectors};

impl Config {
    /// A copy with all that decides what is allowed, and with no address, secret or state.
    ///
    /// It names what it keeps, so that a new table reaches no scenario by accident. Signatures are
    /// not required, since a set-up is tested before it is signed.
    pub(crate) fn isolated(&self) -> Result<Self, ConfigError> {
        self.check_observer()?;
        let connectors = Some(Arc::new(Connectors::of_application(self.connector_file())));
        let shipped = Self { connectors, ..self.before_signing() };
        shipped.check_offline()?;
        Ok(Self {
            connectors: shipped.connectors,
            application: (shipped.application)
                .map(|it| Spanned::new(it.span(), it.get_ref().without_address())),
            limits: without_real_time(shipped.limits),
            name: shipped.name,
            file: shipped.file,
            policies: shipped.policies,
            tools_on: shipped.tools_on,
            conversation: shipped.conversation,
            profiles: shipped.profiles,
            budgets: shipped.budgets,
            facts: shipped.facts,
            allowed_origins: shipped.allowed_origins,
            cache_verdicts: shipped.cache_verdicts,
            typed_tools: shipped.typed_tools,
            ..Self::of(TomlFile::decode(self.path(), b"")?)?
        })
    }

    /// Each `[[policy]]` table, with where it is written.
    #[doc(hidden)]
    pub fn policy_tables(&self) -> impl Iterator<Item = (&PolicyTable, Place)> {
        let all = Place::top(self.file.clone()).at("policy");
        self.policies.iter().enumerate().map(move |(index, it)| (it.get_ref(), all.at(index)))
    }

    /// Refuses any of a scenario's `facts` that neither the application nor a token could bring.
    /// Otherwise it would be ignored, or would test a person who cannot exist.
    pub(crate) fn check_facts(&self, facts: &Facts, place: &Place) -> Result<(), ConfigError> {
        // The other connectors' catalogs and facts are known only at run time.
        let is_declared = self.declared_catalog()?.is_some();
        let connector = self.connector_file()?.filter(|_| is_declared);
        let whoami = connector.map(|it| it.json()).transpose()?.map(|it| it["whoami"].clone());
        for (fact, source) in self.facts.sources_of(facts) {
            let is_unmapped = whoami.as_ref().is_some_and(|whoami| match fact {
                "attributes" => facts.attributes.keys().any(|it| whoami[fact][it].is_null()),
                _ => whoami[fact].is_null(),
            });
            let (problem, help) = match source {
                Source::Configuration => (
                    "the configuration's [people] decides",
                    "give this person the `id` that has them there",
                ),
                Source::Application if is_unmapped || !self.identifies_people() => (
                    "nothing in the configuration could give",
                    "give them in the connector's [whoami], or choose a source in [facts]",
                ),
                Source::Application | Source::Token => continue,
            };
            let message = format_args!("{problem} a person's `{fact}`");
            return Err(place.at(fact).error(message).with_help(Some(help)));
        }
        Ok(())
    }
}
