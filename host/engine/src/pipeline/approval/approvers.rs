//! Who may see and approve someone else's card.

use std::collections::BTreeSet;

use countersign_core::catalog::Spelling;
use countersign_core::evidence::Named;
use countersign_core::policy::{Facts, Verdict};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::{Entry, Event, Holder, PossibleApprover, StoredCard};
use futures_util::{StreamExt, stream};
use secrecy::ExposeSecret;

use crate::connector::{Caller, Identity};
use crate::facts::Source;
use crate::pipeline::context::CallContext;
use crate::pipeline::disclosure;
use crate::pipeline::identify::Freshness;
use crate::pipeline::rows::READS_AT_ONCE;
use crate::pipeline::services::Services;
use crate::{Account, Error};

/// The most people whom one search asks the application about.
const MAX_PEOPLE: usize = 200;
/// The most cards that one look at a person's approvals goes through.
const MAX_CARDS: usize = 50;
/// After this many reads of records, a search or a list checks no further person or card.
const MAX_READS: usize = 2000;
/// A list checks no further card once this many could not be checked.
const MAX_FAILURES: usize = 3;
/// The token id that the audit log records for a search's checks.
const CREDENTIAL: &str = "approvers";

/// Whether `holder`'s person, identified as `caller`, may approve `card` for one of `roles`.
pub(crate) async fn may_approve(
    services: &Services,
    (holder, caller): (&Holder, &Caller),
    card: &StoredCard,
    roles: &BTreeSet<String>,
) -> Result<bool, Error> {
    let facts = &caller.identity.facts;
    if !card.belongs_to(services.scope())
        || facts.tenant != card.proposal.tenant
        || facts.roles.is_disjoint(roles)
        || is_own(services, holder, card).await?
    {
        return Ok(false);
    }
    let (redactor, catalog) =
        (services.redactor(holder).await?, services.application.catalog(caller).await?);
    let cx = CallContext::with_catalog(
        services,
        holder,
        &holder.token,
        &redactor,
        caller.clone(),
        catalog,
    )
    .await?;
    let shown = match is_tool_offered(&cx, card) {
        Ok(true) => disclosure::open_to(&cx, &card.remaining()).await,
        other => other.map(|_| None),
    };
    let (outcome, touched) = match &shown {
        Ok(Some(touched)) => ("ok".into(), touched.clone()),
        Ok(None) => (Code::NotFound.to_string(), Vec::new()),
        Err(refusal) => (refusal.code.to_string(), Vec::new()),
    };
    let (about, outcome) = (Some(card.id.clone()), Some(outcome));
    let entry = Entry { about, outcome, touched, ..holder.entry(Event::Review) };
    services.store.audit().record(cx.attest(entry)?).await?;
    Ok(shown?.is_some())
}

/// Whether someone with these `facts` is in `card`'s tenant, and has a role that it needs or needed.
/// An answer counts, and shows its giver the card, only while that holds.
pub(crate) fn has_standing(facts: &Facts, card: &StoredCard) -> bool {
    let mut roles = card.proposal.needs().roles();
    roles.extend(card.approval.iter().flat_map(|it| it.needs.roles()));
    facts.tenant == card.proposal.tenant && !facts.roles.is_disjoint(&roles)
}

/// Whether `holder` is the card's own person, under any name.
async fn is_own(services: &Services, holder: &Holder, card: &StoredCard) -> Result<bool, Error> {
    let is_same = Spelling::is_same_id(&holder.person, &card.person);
    if is_same || !matches!(services.account, Account::Unverified) {
        return Ok(is_same);
    }
    // With no whoami, only the credential can show that two names are one account.
    let owner = services.store.people().holder_with_id(&card.person, CREDENTIAL).await?;
    let both = owner.and_then(|it| it.credential).zip(holder.credential.clone());
    Ok(both.is_some_and(|(one, other)| one.expose_secret() == other.expose_secret()))
}

/// The card of a host's tool has no records. It is hidden from whomever the tool is hidden from.
fn is_tool_offered(cx: &CallContext<'_>, card: &StoredCard) -> Result<bool, Refusal> {
    if card.proposal.host_call.is_none() {
        return Ok(true);
    }
    let name = card.proposal.tool();
    let verdicts = cx.judge.named(vec![Named::Tool(name.into(), cx.tools().kind_of(name))])?;
    Ok(!verdicts.iter().any(|it| matches!(it, Verdict::Hide(_))))
}

/// The people who could approve `card` for one of `roles` now, and whether everyone could be checked.
/// Each is asked about with their own credential.
pub(crate) async fn possible_approvers(
    services: &Services,
    card: &StoredCard,
    roles: &BTreeSet<String>,
) -> Result<(Vec<PossibleApprover>, bool), Error> {
    let mut holders = Vec::new();
    let members = services.store.people().members().await?.into_iter();
    let mut people = Vec::from_iter(
        members.filter(|it| it.name.is_some() && it.id != card.person).map(|it| it.id),
    );
    // Whoever had one of the roles at their last call is the likeliest, and so is asked first.
    people.sort_by_cached_key(|id| {
        let known = lock(&services.known.identities);
        known.get(id).is_none_or(|it| it.identity.facts.roles.is_disjoint(roles))
    });
    let mut people = people.into_iter();
    while holders.len() < MAX_PEOPLE
        && let Some(id) = people.next()
    {
        let holder = services.store.people().holder_with_id(&id, CREDENTIAL).await?;
        holders.extend(holder.filter(|it| may_have(services, it, roles)));
    }
    let (mut unchecked, mut found) = (people.len() + holders.len(), Vec::new());

    let identify = |holder: Holder| async move {
        let holder = services.auth.renewed(holder).await?;
        Ok::<_, Error>((services.identify(&holder, Freshness::Fresh).await?, holder))
    };
    let deadline = tokio::time::sleep(services.settings.limits.reply_time());
    let identified =
        stream::iter(holders).map(identify).buffered(READS_AT_ONCE).take_until(deadline);
    let mut each = identified.collect::<Vec<_>>().await.into_iter();
    let (size, mut reads) = (disclosure::records_of(&card.remaining()).len(), 0);
    while reads < MAX_READS
        && let Some(identified) = each.next()
    {
        let checked = async {
            let (caller, holder) = identified?;
            let held = roles & &caller.identity.facts.roles;
            reads += if held.is_empty() { 0 } else { size };
            let may = may_approve(services, (&holder, &caller), card, roles).await?;
            Ok(may.then_some(PossibleApprover { person: holder.person, roles: held }))
        };
        match checked.await {
            Ok(approver) => found.extend(approver),
            Err(error) if is_passing(&error) => continue,
            Err(_) => {}
        }
        unchecked -= 1;
    }
    Ok((found, unchecked == 0))
}

/// False if it is known, without asking the application, that `holder` has none of `roles`.
fn may_have(services: &Services, holder: &Holder, roles: &BTreeSet<String>) -> bool {
    let (facts, claimed) = (&services.settings.facts, holder.claims.as_ref().map(|it| &*it.facts));
    let bare = Identity::new(&holder.person, &holder.person, Facts::default());
    facts.source_of_roles() == Source::Application
        || facts
            .apply(&holder.person, bare, claimed)
            .is_ok_and(|it| !it.facts.roles.is_disjoint(roles))
}

/// Whether `error` says nothing about the person, only that they could not be checked just now.
pub(crate) fn is_passing(error: &Error) -> bool {
    match error {
        Error::Refused(it) => it.is_transient() || it.code == Code::ApplicationUnavailable,
        other => matches!(other, Error::Store(_)),
    }
}

/// Other people's cards that wait for `holder`'s approval in this application.
pub(crate) async fn waiting_for(
    services: &Services,
    holder: &Holder,
) -> Result<Vec<StoredCard>, Error> {
    let store = services.store.cards();
    let Some(queues) = store.queues(&holder.person, services.scope()).await? else {
        return Ok(Vec::new());
    };
    let list = async {
        let caller = services.in_time(services.identify(holder, Freshness::Fresh)).await??;
        let (mut cards, mut reads, mut failures) = (Vec::new(), 0, 0);
        for id in store.awaiting(&queues, &caller.identity.facts, MAX_CARDS).await? {
            let card = store.card_for_approver(&id).await?.filter(|it| it.status.is_pending());
            let Some(card) = card else { continue };
            let roles = card.approval.as_ref().map(|it| it.missing()).unwrap_or_default();
            reads += disclosure::records_of(&card.remaining()).len();
            match may_approve(services, (holder, &caller), &card, &roles).await {
                Ok(true) => cards.push(card),
                Err(error) if is_passing(&error) => {
                    tracing::warn!(
                        person = holder.person,
                        card = id,
                        "an approval could not be listed"
                    );
                    failures += 1;
                }
                Ok(false) | Err(_) => {}
            }
            if reads >= MAX_READS || failures == MAX_FAILURES {
                break;
            }
        }
        Ok(cards)
    };
    // An error would tell anyone that somebody's card is waiting, and would keep their own from them.
    let listed = services.admission.bounded(&holder.person, Box::pin(list)).await;
    Ok(listed.unwrap_or_else(|error: Error| {
        tracing::warn!(
            person = holder.person,
            passing = is_passing(&error),
            "a person's approvals could not be listed"
        );
        Vec::new()
    }))
}
