//! Where a person's tenant, roles, permissions and attributes come from. Each has one source.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::pointer;
use countersign_core::policy::Facts;
use countersign_core::refusal::{Code, Refusal};
use countersign_files::{ConfigError, TomlFile};
use countersign_identity::ClaimNames;
use serde::Deserialize;

use crate::connector::Identity;

/// The `[facts]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sources {
    tenant: Source,
    roles: Source,
    permissions: Source,
    attributes: Source,
    /// Roles that a rule may name even if nobody is known to hold them.
    known_roles: Vec<String>,
}

/// Where one fact comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    Application,
    Configuration,
    /// The claims of the token that is presented, or of the browser's sign-in.
    Token,
}

impl Sources {
    fn each(&self) -> [(&'static str, Source); 4] {
        let Self { tenant, roles, permissions, attributes, .. } = *self;
        [
            ("tenant", tenant),
            ("roles", roles),
            ("permissions", permissions),
            ("attributes", attributes),
        ]
    }

    fn of_given(&self, facts: &Facts) -> impl Iterator<Item = (&'static str, Source)> + use<> {
        let Facts { tenant, roles, permissions, attributes, .. } = facts;
        let given =
            [tenant.is_some(), !roles.is_empty(), !permissions.is_empty(), !attributes.is_empty()];
        self.each().into_iter().zip(given).filter_map(|(it, is_given)| is_given.then_some(it))
    }
}

/// Gives the facts that a sign-in provider would claim, for a scenario, which has no provider.
pub trait ClaimSource: std::fmt::Debug + Send + Sync {
    /// The claims about the person with this `id`.
    fn claims_of(&self, id: &str) -> Facts;
}

/// The `[facts]` table, and the `[people.<id>]` tables that back [`Source::Configuration`].
#[derive(Clone, Debug)]
pub struct ConfiguredFacts {
    sources: Sources,
    people: BTreeMap<String, Facts>,
    /// If set, no token's claims are read.
    claim_source: Option<Arc<dyn ClaimSource>>,
}

impl ConfiguredFacts {
    /// Rejects a configured fact that would be ignored, since its author expects it to apply. One of
    /// several applications may ignore claims, which another may read.
    pub fn new(
        file: &TomlFile,
        sources: Sources,
        people: BTreeMap<String, Facts>,
        claims: Option<&ClaimNames>,
        is_among_several: bool,
    ) -> Result<Self, ConfigError> {
        let ignored = |pointer: &str, fact: &str, source: Source, meant: &str| {
            let source = match source {
                Source::Application => "the application",
                Source::Configuration => "the configuration",
                Source::Token => "the token",
            };
            let help = format!("put `{fact} = \"{meant}\"` under [facts]");
            Err(file
                .error_at(pointer, format_args!("`{fact}` is read from {source}"))
                .with_help(Some(help)))
        };
        for (id, facts) in &people {
            for (fact, source) in sources.of_given(facts) {
                if source != Source::Configuration {
                    let id = pointer::escape(id);
                    return ignored(&format!("/people/{id}/{fact}"), fact, source, "configuration");
                }
            }
        }
        for (fact, source) in sources.each() {
            match (source, claims.is_some_and(|claims| claims.gives(fact))) {
                (Source::Token, false) => {
                    let help = format!("name its claim as `{fact}` under [sign_in.claims]");
                    let error = file.error_at(
                        &format!("/facts/{fact}"),
                        format_args!("no claim gives `{fact}`"),
                    );
                    return Err(error.with_help(Some(help)));
                }
                (Source::Token, true) | (_, false) => {}
                _ if is_among_several => {}
                (_, true) => {
                    return ignored(&format!("/sign_in/claims/{fact}"), fact, source, "token");
                }
            }
        }
        Ok(Self { sources, people, claim_source: None })
    }

    /// The same sources, with the claims taken from `source` and not from tokens.
    #[must_use]
    pub fn with_claims_from(self, source: Arc<dyn ClaimSource>) -> Self {
        Self { claim_source: Some(source), ..self }
    }

    /// The name and the source of each fact that `facts` has a value for.
    pub fn sources_of(&self, facts: &Facts) -> impl Iterator<Item = (&'static str, Source)> {
        self.sources.of_given(facts)
    }

    /// The names of the facts that do not come from a token.
    pub fn unclaimed(&self) -> impl Iterator<Item = &'static str> {
        self.sources.each().into_iter().filter(|it| it.1 != Source::Token).map(|it| it.0)
    }

    pub fn source_of_roles(&self) -> Source {
        self.sources.roles
    }

    pub fn source_of_attributes(&self) -> Source {
        self.sources.attributes
    }

    pub fn source_of_tenant(&self) -> Source {
        self.sources.tenant
    }

    pub fn people(&self) -> &BTreeMap<String, Facts> {
        &self.people
    }

    /// The roles that `[people]` gives, and the `known_roles`.
    pub fn configured_roles(&self) -> impl Iterator<Item = &str> {
        let given = self.people.values().flat_map(|facts| &facts.roles);
        given.chain(&self.sources.known_roles).map(String::as_str)
    }

    /// Whether any fact comes from a token's claims.
    pub fn need_claims(&self) -> bool {
        self.claim_source.is_none() && self.sources.each().iter().any(|it| it.1 == Source::Token)
    }

    /// The `identity` of the gateway's `person`, with each fact taken from its own source alone.
    pub fn apply(
        &self,
        person: &str,
        identity: Identity,
        claimed: Option<&Facts>,
    ) -> Result<Identity, Refusal> {
        fn take<T: Clone>(source: Source, fact: &mut T, configured: &T, claimed: &T) {
            match source {
                Source::Application => {}
                Source::Configuration => fact.clone_from(configured),
                Source::Token => fact.clone_from(claimed),
            }
        }
        if self.sources.each().iter().all(|it| it.1 == Source::Application) {
            return Ok(identity);
        }
        if claimed.is_none() && self.need_claims() {
            let message = "This gateway reads facts from the sign-in provider's claims, and has none here. \
                           Use a token from the provider.";
            return Err(Refusal::new(Code::NotAuthorised, message));
        }
        let Sources { tenant, roles, permissions, attributes, .. } = self.sources;
        let none = Facts::default();
        let supplied = self.claim_source.as_ref().map(|it| it.claims_of(person));
        let claimed = supplied.as_ref().or(claimed);
        let (configured, claimed) =
            (self.people.get(person).unwrap_or(&none), claimed.unwrap_or(&none));
        let mut facts = Arc::unwrap_or_clone(identity.facts);
        take(tenant, &mut facts.tenant, &configured.tenant, &claimed.tenant);
        take(roles, &mut facts.roles, &configured.roles, &claimed.roles);
        take(permissions, &mut facts.permissions, &configured.permissions, &claimed.permissions);
        take(attributes, &mut facts.attributes, &configured.attributes, &claimed.attributes);
        Ok(Identity::new(identity.id, identity.name, facts))
    }
}
