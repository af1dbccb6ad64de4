//! Fails closed when a restriction's name does not resolve: finds what it may have meant, so that
//! the call can block it, and reports it to the operator.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::policy::Closed;
use countersign_core::refusal::Refusal;
use countersign_policy::Unbound;
use countersign_store::Holder;

use crate::connector::Caller;
use crate::name_check::CallerNames;
use crate::pipeline::policies::Policies;
use crate::pipeline::services::Services;

/// What to block for this person, given their `whole` catalog.
pub(crate) async fn in_whole(
    services: &Services,
    policies: &Policies,
    holder: &Holder,
    caller: &Caller,
    whole: &Catalog,
) -> Result<Arc<[Closed]>, Refusal> {
    let (bindings, version) = (&policies.bindings, holder.switches_version);
    let key = key(holder, caller, whole);
    if let Some(closed) = bindings.closed.get(&key) {
        return Ok(closed);
    }
    let unbound = unbound(services, policies, holder, caller, whole).await?;

    let mut report = bindings.report.lock().await;
    report.add(&unbound, version);
    let lines = report.lines();
    if !report.is_trial && report.stored.as_ref() != Some(&lines) {
        for problem in
            lines.iter().filter(|it| !report.stored.iter().flatten().any(|known| known == *it))
        {
            tracing::error!(problem, "a restriction names nothing");
        }
        let connector = (services.scope(), services.application.digest());
        services.store.audit().note_unbound(&policies.loaded, connector, &lines).await?;
        report.stored = Some(lines);
    }
    let closed: Arc<[Closed]> = unbound.into_iter().flat_map(|it| it.closes).collect();
    bindings.closed.insert(key, Arc::clone(&closed));
    Ok(closed)
}

/// Like [`in_whole`], for a catalog that may be partial. More names fail to resolve in a `part`, so
/// if it would block anything, the whole catalog is read and decides.
pub(crate) async fn in_part(
    services: &Services,
    policies: &Policies,
    holder: &Holder,
    caller: &Caller,
    part: &Catalog,
) -> Result<Arc<[Closed]>, Refusal> {
    let unbound = unbound(services, policies, holder, caller, part).await?;
    if unbound.iter().all(|it| it.closes.is_empty()) {
        return Ok(Arc::default());
    }
    let whole = services.application.catalog(caller).await?;
    in_whole(services, policies, holder, caller, &whole).await
}

/// The cache key: a digest of every input to the check except the policies.
fn key(holder: &Holder, caller: &Caller, catalog: &Catalog) -> Digest {
    let (identity, digest) = (&caller.identity, catalog.digest().hex());
    let version = holder.switches_version.to_string();
    let tenant = identity.facts.tenant.as_deref().unwrap_or_default();
    let fixed = [
        digest.as_str(),
        &version,
        &holder.person,
        &identity.id,
        &identity.name,
        &holder.name,
        tenant,
    ];
    Digest::of_parts(fixed.into_iter().chain(identity.facts.roles.iter().map(String::as_str)))
}

pub(crate) async fn unbound(
    services: &Services,
    policies: &Policies,
    holder: &Holder,
    Caller { identity, .. }: &Caller,
    catalog: &Catalog,
) -> Result<Vec<Unbound>, Refusal> {
    let names = [identity.name.as_str(), &holder.name, &identity.id];
    let mut keys = services.names.mistaken_keys(&holder.person, names);
    if !keys.is_empty() {
        // One person's name may be another's id.
        let members = services.store.people().members().await?;
        keys.retain(|key| members.iter().all(|member| member.id != *key));
    }
    let person = CallerNames { id: &holder.person, mistaken_keys: keys, facts: &identity.facts };
    let switches = services.switches(holder).await?;
    Ok(services.names.for_person(&policies.bindings.settings, catalog, &person, &switches.set))
}
