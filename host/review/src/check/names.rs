//! Reports unknown names in a set-up as findings.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_engine::Error;
use countersign_gateway::GatewayBuilder;
use countersign_gateway::tooling::binding::{refuse, unknown_people};
use countersign_policy::{Severity, StandardSettings, Unbound};

use super::{Checked, Remark, can_open_store, mends};
use crate::operator::OpenOperator;

/// Checks names as gateway startup does, but lists every unknown name in policies' `settings`.
pub(super) async fn at_load(
    builder: &GatewayBuilder,
    declared: Option<Arc<Catalog>>,
    settings: &[StandardSettings],
    has_person: bool,
    checked: &mut Checked,
) -> Result<(), Error> {
    let (set_up, library) = (builder.set_up(declared)?, builder.config.library()?);
    let mut unbound = set_up.at_load(settings, Some(&library));
    // With a person, names that only seem absent are checked against their catalog later.
    unbound.retain(|it| !has_person || it.severity != Severity::Absent);
    unbound.extend(of_people(builder).await?);
    // An unknown name in the configuration or connector file is fatal, like other errors there.
    refuse(unbound.iter().filter(|it| !it.is_in_settings))?;
    checked.refusal = refuse(&unbound).err();
    report(unbound, checked);
    Ok(())
}

/// The keys of `[people]` that are nobody's id.
pub(super) async fn of_people(builder: &GatewayBuilder) -> Result<Vec<Unbound>, Error> {
    let mut members = Vec::new();
    if !builder.config.facts.people().is_empty()
        && can_open_store(builder)
        && let Some(operator) = builder.clone().operator_if_stored().await?
    {
        members = operator.store.people().members().await?;
        operator.close().await;
    }
    Ok(unknown_people(&builder.config, &members))
}

pub(super) fn report(unbound: Vec<Unbound>, checked: &mut Checked) {
    for it in unbound {
        let (remarks, mend) = match it.severity {
            Severity::Unchecked => (&mut checked.untried, None),
            _ => (&mut checked.findings, Some(mends::NAME)),
        };
        let message = if checked.refusal.is_some() { it.message() } else { it.consequence() };
        remarks.push(Remark {
            line: it.line(),
            mend,
            ..Remark::new("unknown_name", &it.subject, message)
        });
    }
}
