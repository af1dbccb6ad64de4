//! The traits that a connector implements, and what the engine gives it.

mod observer;
pub mod own_words;
mod runs;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use countersign_core::arguments::Arguments;
use countersign_core::card::{Delivery, Effect, Receipt, Step};
use countersign_core::catalog::{Catalog, Input, Process, ReadTool};
use countersign_core::conceal::Quotable;
use countersign_core::digest::Digest;
use countersign_core::policy::Facts;
use countersign_core::query::Sort;
use countersign_core::record::{Fetched, Reading, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::Choice;
use countersign_core::view::View;
use secrecy::SecretString;
use serde_json::Value;

pub use self::observer::IndependentObserver;
pub use self::runs::Runs;
use crate::consent::Approved;

/// An application, called on behalf of one person at a time.
///
/// The gateway has checked every argument before it calls, and it applies the whitelist, the
/// redactor and the envelope to whatever comes back. An implementation makes each request with the
/// caller's own credential, and changes nothing except in [`Application::execute`].
///
/// A [`Refusal`]'s message is shown outside the envelope, so text from the application belongs in
/// its data. A [`NotFound`](countersign_core::refusal::Code::NotFound) refusal gets a fixed
/// message. For [`ApplicationRefused`](countersign_core::refusal::Code::ApplicationRefused), the
/// gateway removes from the data the hidden values of the records that the read or plan was about.
/// No other refusal may quote a record.
#[async_trait]
pub trait Application: Send + Sync + 'static {
    /// Where credentials are sent. A store can be opened only with the address it was created for.
    fn address(&self) -> &str;

    /// Identifies this connector's definition in the audit log.
    fn digest(&self) -> Digest {
        Digest::of(self.address())
    }

    /// Identifies the owner of `credential`. An application that cannot do so leaves this out, and
    /// its configuration says which `account` it is called with.
    async fn whoami(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        let _ = credential;
        let message = "The application cannot say whose credential this is.";
        Err(Refusal::new(Code::CredentialRejected, message))
    }

    /// The entities, tools and processes that the application has for this person.
    async fn catalog(&self, caller: &Caller) -> Result<Arc<Catalog>, Refusal>;

    /// The catalog for a confirmation, read from no cache. It needs only `process` and `entities`.
    async fn catalog_afresh(
        &self,
        caller: &Caller,
        process: &str,
        entities: &[&str],
    ) -> Result<Arc<Catalog>, Refusal> {
        let _ = (process, entities);
        self.catalog(caller).await
    }

    /// The first possible values of an `input` that has choices. Given a `value`, they include that
    /// one if it is possible.
    async fn choices(
        &self,
        caller: &Caller,
        process: &Process,
        input: &Input,
        value: Option<&Value>,
    ) -> Result<Vec<Choice>, Refusal> {
        let _ = (caller, process, input, value);
        Ok(Vec::new())
    }

    /// The driver for `process`, if it has several screens or is a durable job. Its steps then go
    /// to [`Runs::advance`] in place of [`Application::execute`].
    fn runs(&self, process: &str) -> Option<&dyn Runs> {
        let _ = process;
        None
    }

    /// Runs a read tool. A list has at least `wanted.rows` rows or all of them, and says whether it
    /// has `more`. To count or sort, the gateway asks for thousands.
    ///
    /// If a returned record's id is not the `id` argument, policies check the call again with the
    /// record's own id. For an id in a filter or an input, return [`Refusal::misspelt`].
    async fn read(
        &self,
        caller: &Caller,
        tool: &ReadTool,
        arguments: &Arguments,
        wanted: &Wanted,
    ) -> Result<Reading, Refusal>;

    /// Every record that matches `filter`, each once. It may stop at `wanted.rows` rows, which is
    /// more than a card may hold. Below that number, it must never return a partial result.
    async fn find(
        &self,
        caller: &Caller,
        process: &Process,
        filter: &Arguments,
        wanted: &Wanted,
    ) -> Result<Vec<Record>, Refusal>;

    /// One record of `entity`, read afresh.
    async fn fetch(
        &self,
        caller: &Caller,
        entity: &str,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal>;

    /// The requests that would run `process` on `records`. It may read, say to look up a name.
    ///
    /// It is called for the proposal and again at confirmation, and the card runs only if both give
    /// the same steps. Each record has its watched fields, and all that the person may see.
    async fn plan(
        &self,
        caller: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal>;

    /// What `process` does to any one record, as far as `inputs` alone decide it. A card shows this
    /// for a record that an earlier change is yet to create, and deletes none without it.
    fn effects(&self, _: &Caller, _process: &Process, _inputs: &Arguments) -> Vec<Effect> {
        Vec::new()
    }

    /// For how long the application still wants no requests as `caller`. A running card waits.
    fn pause(&self, _: &Caller) -> Option<Duration> {
        None
    }

    /// How often it has retried a read, for the metrics.
    #[doc(hidden)]
    fn retries(&self) -> u64 {
        0
    }

    /// Where the application's own definitions differ from the reviewed ones, for `check`.
    #[doc(hidden)]
    async fn drift(&self, _credential: &SecretString) -> Result<Vec<Drift>, Refusal> {
        Ok(Vec::new())
    }

    /// Sends one confirmed step, once. It never retries, and never follows a redirect.
    ///
    /// After a receipt of `not_sent` as `unreachable` or `unavailable`, the card waits, checks the
    /// records again, and calls this again. So give those only if the request surely did not leave.
    async fn execute(&self, caller: &Caller, approved: Approved) -> Receipt;

    /// [`Application::execute`], for a connector that has more to say than a receipt.
    #[doc(hidden)]
    async fn deliver(&self, caller: &Caller, approved: Approved) -> Delivery {
        self.execute(caller, approved).await.into()
    }
}

/// A tool that is new, gone or changed since it was reviewed.
#[doc(hidden)]
pub struct Drift {
    pub tool: String,
    /// Whether the connector file calls it.
    pub is_used: bool,
    pub reviewed: Option<Value>,
    pub current: Option<Value>,
}

/// The policies' verdicts on rows, for a connector that uses rows without returning them.
pub trait RowFilter: Send + Sync + std::fmt::Debug {
    /// Whether any row of `entity` may be hidden from the person, itself or with its parent.
    fn applies(&self, entity: &str) -> Result<bool, Refusal>;

    /// For each of `rows`, whether the person may know of it, if they may know of its parent.
    fn keeps(&self, entity: &str, rows: &[Record]) -> Result<Vec<bool>, Refusal>;

    /// Each of `values` as the person is shown it in a field. `None` if that is masked or hidden.
    fn shown(
        &self,
        entity: &str,
        field: &str,
        values: &[Value],
    ) -> Result<Option<Vec<Value>>, Refusal>;
}

/// Who a credential belongs to, according to the application.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The person's immutable id.
    pub id: String,
    /// Their name there, such as a login. It may change.
    pub name: String,
    /// Their tenant, roles, permissions and attributes.
    pub facts: Arc<Facts>,
}

impl Identity {
    /// An identity with these `facts`.
    pub fn new(id: impl Into<String>, name: impl Into<String>, facts: Facts) -> Self {
        Self { id: id.into(), name: name.into(), facts: Arc::new(facts) }
    }
}

/// The person as whom a request is made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Who they are.
    pub identity: Identity,
    /// Their own credential for the application, or the shared account's. It is empty if the
    /// application takes none.
    pub credential: SecretString,
    #[doc(hidden)]
    pub row_filter: Option<Arc<dyn RowFilter>>,
}

impl Caller {
    #[doc(hidden)]
    pub fn new(identity: Identity, credential: SecretString) -> Self {
        Self { identity, credential, row_filter: None }
    }
}

/// How much of a reply the gateway will use. A connector need not keep the rest.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Wanted {
    /// The maximum number of rows.
    pub rows: usize,
    /// Whether the whole record is wanted, including [`Record::undeclared`]. The gateway can then
    /// search the application's messages for the record's values.
    pub whole: bool,
    /// The order in which the gateway will put the rows. A list that comes in this order, and
    /// says so, need not be read to its end.
    pub sort: Option<Sort>,
    /// Whether the gateway will count the rows. A list that gives its `total` need not be read to
    /// its end.
    pub total: bool,
    /// The one nested list that is wanted, from its start and with up to `rows` rows.
    pub nested: Option<String>,
    /// Whether each record's [`parent`](Record::parent) is wanted.
    pub parents: bool,
    fields: BTreeMap<String, BTreeSet<String>>,
}

impl Wanted {
    /// Whether `field` of `entity` is wanted.
    pub fn has(&self, entity: &str, field: &str) -> bool {
        self.whole || self.names(entity, field)
    }

    /// Whether `field` was asked for by name, and not only through [`Wanted::whole`].
    #[doc(hidden)]
    pub fn names(&self, entity: &str, field: &str) -> bool {
        self.fields.get(entity).is_some_and(|fields| fields.contains(field))
    }

    #[doc(hidden)]
    pub fn rows(rows: usize) -> Self {
        Self { rows, ..Self::default() }
    }

    /// One whole record of `entity`.
    pub(crate) fn whole(entity: &str, quotable: &Quotable) -> Self {
        Self { whole: true, ..Self::rows(1) }.and(entity, quotable.clear(entity))
    }

    pub(crate) fn and_shown(self, view: &View<'_>) -> Self {
        self.and(&view.entity().name, view.fields().map(|field| field.name.as_str()))
    }

    #[doc(hidden)]
    pub fn and<'a>(mut self, entity: &str, fields: impl IntoIterator<Item = &'a str>) -> Self {
        self.fields.entry(entity.into()).or_default().extend(fields.into_iter().map(Into::into));
        self
    }
}
