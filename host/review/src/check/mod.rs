//! Checks a set-up: its files offline, and its reads against the application.
//!
//! A report names tools, fields and filters. It never holds a value or an id.

mod lists;
mod mends;
mod names;
mod pins;
mod probes;
mod reads;

use std::collections::BTreeMap;

use countersign_core::refusal::{Code, Refusal};
use countersign_engine::Error;
use countersign_engine::conversation::Inventory;
use countersign_files::ConfigError;
use countersign_gateway::GatewayBuilder;
use countersign_gateway::tooling::binding::refuse;
use countersign_gateway::tooling::check_serials;
use countersign_library::{INSTRUCTIONS, Sort};
use serde::Serialize;

use crate::operator::OpenOperator;

/// What `countersign check` found.
#[derive(Debug, Default, Serialize)]
pub struct Checked {
    pub findings: Vec<Remark>,
    /// What could not be tested.
    pub untried: Vec<Remark>,
    /// The read tools that answered.
    pub tried: Vec<String>,
    /// The conversation tools, and which of them are on.
    pub inventory: Inventory,
    /// Why a gateway would not start, if that is one of the findings.
    #[serde(skip)]
    pub refusal: Option<ConfigError>,
}

/// A finding, or an untested item, in one part of the set-up.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Remark {
    /// `address`, `unknown_name`, `no_policy`, `route`, `id`, `field`, `filter`, `paging`, `total`,
    /// `sort`, `pin`, `resource` or `skill`.
    pub kind: &'static str,
    /// A tool, `tool.filter`, `entity.field`, or a place in a policy's settings.
    pub subject: String,
    pub message: String,
    /// What to change. Every finding has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mend: Option<&'static str>,
    /// The file and line, for an unknown name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
}

/// Options for testing reads against the application.
#[derive(Debug)]
pub struct CheckOptions {
    /// The name of a person who was added.
    pub person: String,
    /// Values for the arguments that tools require, by `name` or `tool.name`.
    pub given: BTreeMap<String, String>,
}

/// Refuses what would stop a gateway of several applications, and is in none of them.
pub async fn check_gateway(builder: &GatewayBuilder) -> Result<(), Error> {
    let mut whole = builder.clone();
    whole.config = builder.config.whole();
    if whole.config.has_several() {
        let sandbox =
            whole.sandbox.clone().map_or_else(|| countersign_policy::sandbox(None), Ok)?;
        whole.config.load_policies(&sandbox)?;
        whole.config.check_gateway(&whole.hosted)?;
        refuse(&names::of_people(&whole).await?)?;
    }
    Ok(())
}

/// Checks one application. Loads every file, and with `tryout` also reads from it. Without that, only
/// lists an MCP server's tools, and opens an existing store only to check the keys of `[people]` and the
/// signatures' serials.
pub async fn check(
    builder: GatewayBuilder,
    tryout: Option<CheckOptions>,
) -> Result<Checked, Error> {
    let config = builder.config.clone();
    let declared = if builder.has_application() {
        None
    } else if config.lacks_only_its_address() {
        config.check_offline()?;
        config.declared_catalog()?
    } else {
        builder.connect()?.1
    };
    let sandbox = builder.sandbox.clone().map_or_else(|| countersign_policy::sandbox(None), Ok)?;
    let policies = config.load_policies(&sandbox)?;

    declared.iter().try_for_each(|catalog| config.check_switches(catalog))?;
    config.check_observer()?;

    let inventory = config.mount(&builder.hosted, declared.as_deref())?.inventory();
    let mut checked = Checked { inventory, ..Checked::default() };
    let library = config.library()?;
    let in_folder = |why| Error::Invalid(format!("a folder of documents: {why}"));
    for (name, why) in library.undescribed().map_err(in_folder)? {
        checked
            .findings
            .push(Remark::new("skill", format!("{name}/{INSTRUCTIONS}"), why).mend(mends::SKILL));
    }
    for (sort, name, why) in library.unreadable().map_err(in_folder)? {
        // An unreadable resource may just be an image, but an unreadable skill is a mistake.
        let (remarks, subject) = match sort {
            Sort::Resource => (&mut checked.untried, name),
            Sort::Skill => (&mut checked.findings, format!("{name}/{INSTRUCTIONS}")),
        };
        let mend = matches!(sort, Sort::Skill).then_some(mends::SKILL);
        let message = format!("it is not offered: {why}");
        remarks.push(Remark { mend, ..Remark::new(sort.as_str(), subject, message) });
    }
    if policies.in_force.is_empty() {
        let message = "no policy is in force, so nothing is offered";
        checked.findings.push(
            Remark::new("no_policy", config.path().display(), message).mend(mends::NO_POLICY),
        );
    }
    let is_nowhere = !builder.has_application() && config.has_placeholder_address();
    if is_nowhere {
        let message = "the application's address is a placeholder, so no read can be tried";
        checked
            .findings
            .push(Remark::new("address", "application.url", message).mend(mends::ADDRESS));
    }
    // Opening the gateway would bind a new store to that address.
    let is_unbindable = !builder.has_application() && config.whole().has_placeholder_address();
    if is_unbindable && !is_nowhere && tryout.is_some() {
        let message = "another application's address is a placeholder";
        checked.untried.push(Remark::new("route", "every read", message));
    }
    let tryout = tryout.filter(|_| !is_unbindable);
    let builder = builder.sandbox(sandbox).not_for_serving();
    if !policies.versions.is_empty()
        && can_open_store(&builder)
        && let Some(operator) = builder.clone().operator_if_stored().await?
    {
        let current = check_serials(&operator.store, &config, &policies).await;
        operator.close().await;
        current?;
    }
    names::at_load(&builder, declared.clone(), &policies.standard, tryout.is_some(), &mut checked)
        .await?;
    let [_, connector] = config.documents().unwrap_or_default();
    let is_mcp = connector["connector"] == "mcp";
    let Some(CheckOptions { person, given }) = tryout.filter(|_| checked.refusal.is_none()) else {
        if is_mcp && !is_nowhere && checked.refusal.is_none() {
            pins::try_shared(&builder, &mut checked).await?;
        }
        if declared.is_none() {
            let message =
                "the application describes itself, so they are checked only with --person";
            checked.untried.push(Remark::new("unknown_name", "the names in restrictions", message));
        }
        return Ok(checked);
    };

    let gateway = builder.open().await?;
    let tried = async {
        if is_mcp {
            pins::report(gateway.unidentified_trial(&person).await?.drift().await, &mut checked);
        }
        let (trial, unbound) = match gateway.trial(&person).await {
            // The tool of `[whoami]` may be closed, and the findings say why.
            Err(Error::Refused(it)) if is_mcp && it.code == Code::NotRunnable => return Ok(()),
            trial => trial?,
        };
        names::report(unbound, &mut checked);
        reads::try_all(&trial, &connector, &given, &mut checked).await
    };
    let tried = tried.await;
    gateway.shutdown().await;
    tried.map(|()| checked)
}

/// A policy fault or a store failure aborts the whole check. Any other refusal is a read's outcome.
fn unless_fatal<T>(outcome: Result<T, Refusal>) -> Result<Result<T, Refusal>, Error> {
    match outcome {
        Err(refusal) if matches!(refusal.code, Code::PolicyFault | Code::StoreUnavailable) => {
            Err(refusal.into())
        }
        outcome => Ok(outcome),
    }
}

impl Remark {
    fn new(kind: &'static str, subject: impl ToString, message: impl ToString) -> Self {
        Self {
            kind,
            subject: subject.to_string(),
            message: message.to_string(),
            mend: None,
            line: None,
        }
    }

    fn mend(self, mend: &'static str) -> Self {
        Self { mend: Some(mend), ..self }
    }

    /// The finding for a read of `subject` that was refused.
    fn refused(subject: impl ToString, refusal: Refusal) -> Self {
        let kind = if refusal.code == Code::FilterIgnored { "filter" } else { "route" };
        Self::new(kind, subject, refusal.message).mend(mends::route(refusal.code))
    }
}

/// Whether the store may be opened: every application has an address, and none is a placeholder.
fn can_open_store(builder: &GatewayBuilder) -> bool {
    let whole = builder.config.whole();
    builder.has_application() || whole.has_address() && !whole.has_placeholder_address()
}
