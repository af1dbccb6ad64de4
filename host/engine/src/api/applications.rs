//! The applications of a gateway that has several. Each has [`Services`] of its own, and so its own
//! credentials, switches and policies. A handle picks one for each call, and nothing below it knows
//! of the others.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use countersign_core::scope::Scope;
use countersign_store::Holder;

use crate::Error;
use crate::api::assistant::Assistant;
use crate::api::engine::Engine;
use crate::api::person::Person;
use crate::pipeline::services::Services;

/// Empty for a single `[application]`, and in a handle that has already picked one.
#[derive(Clone, Default)]
pub(crate) struct Applications(pub(crate) Arc<[Arc<Services>]>);

impl Deref for Applications {
    type Target = [Arc<Services>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Applications {
    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Services>> {
        self.iter().find(|it| it.scope().name.as_deref() == Some(name))
    }

    /// The one that a stored `scope` stands for, unless it is no longer configured.
    pub(crate) fn of(&self, scope: &Scope) -> Option<&Arc<Services>> {
        self.iter().find(|it| it.scope().id == scope.id)
    }

    fn names(&self) -> Vec<&str> {
        self.iter().filter_map(|it| it.scope().name.as_deref()).collect()
    }

    /// Like [`Applications::named`], for a name that the operator gave.
    pub(crate) fn require(&self, name: &str) -> Result<&Arc<Services>, Error> {
        self.named(name).ok_or_else(|| {
            Error::Invalid(match self.names().join(", ") {
                none if none.is_empty() => "the configuration has no [applications]".into(),
                known => format!("there is no application `{name}`, only {known}"),
            })
        })
    }
}

impl Engine {
    /// The names of its applications. A single `[application]` has none.
    pub fn applications(&self) -> Vec<&str> {
        self.1.names()
    }
}

impl Assistant {
    pub(super) fn within(&self, services: &Arc<Services>) -> Self {
        let (services, proof) = (Arc::clone(services), self.proof.clone());
        Self { services, proof, applications: Applications::default() }
    }
}

impl Person {
    /// The same person in each application. With a single one, that is this handle.
    #[doc(hidden)]
    pub fn in_each_application(&self) -> Vec<Self> {
        match self.applications.is_empty() {
            true => vec![self.clone()],
            false => self.applications.iter().map(|it| self.within(it)).collect(),
        }
    }

    /// The name of the application that this handle is for, if it is one of several.
    #[doc(hidden)]
    pub fn application(&self) -> Option<&str> {
        self.services.scope().name.as_deref()
    }

    /// The handle for the application of the card `id`.
    #[doc(hidden)]
    pub async fn for_card(&self, id: &str) -> Result<Self, Error> {
        if self.applications.is_empty() {
            return Ok(self.clone());
        }
        let (_, card) = Box::pin(self.find_anyones(id)).await?;
        Ok(self.for_scope(&card.proposal.scope))
    }

    /// The handle for `scope`. The gateway's own shows the cards of an application that was taken
    /// out of the configuration, and can confirm none of them.
    pub(crate) fn for_scope(&self, scope: &Scope) -> Self {
        self.within(self.applications.of(scope).unwrap_or(&self.services))
    }

    /// `holder`, with their credential for this handle's application. It is not renewed, since a list
    /// must not wait for one application.
    pub(crate) async fn own_holder<'a>(
        &self,
        holder: &'a Holder,
    ) -> Result<Cow<'a, Holder>, Error> {
        Ok(match *holder.scope == *self.services.scope() {
            true => Cow::Borrowed(holder),
            false => Cow::Owned(Box::pin(self.proof.verify(&self.services.auth)).await?),
        })
    }

    fn within(&self, services: &Arc<Services>) -> Self {
        let services = Arc::clone(services);
        Self { services, applications: Applications::default(), ..self.clone() }
    }
}
