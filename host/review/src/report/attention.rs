//! What a reviewer should look at twice. None of it is an error.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::catalog::{Kind, Takes};
use countersign_core::profile::Base;
use countersign_policy::SignatureSummary;
use serde::Serialize;
use serde_json::Value;

use super::{Changeable, PolicyReport, Reviewed, RoleAccess};

/// One thing that deserves attention.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Attention {
    /// What a program matches on.
    pub kind: &'static str,
    /// The route, process, policy or key concerned.
    pub subject: String,
    pub message: &'static str,
    /// For whom it is so, if that depends on the role. `None` is someone without a role.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<Option<String>>,
}

/// A kind of finding, and what it means.
type Concern = (&'static str, &'static str);

const NO_POLICY: Concern = ("no_policy", "No policy is in force, so nothing is offered.");
const NO_TRUST: Concern =
    ("no_trust", "No key is trusted, so whoever can edit these files decides what is allowed.");
const UNSIGNED: Concern =
    ("unsigned", "No trusted key has signed it as it is now, so a gateway would not load it.");
const SHARED_ACCOUNT: Concern = (
    "shared_account",
    "Everyone calls the application with one account, so policies are the only limit on a person.",
);
const UNVERIFIED_ACCOUNT: Concern =
    ("unverified_account", "Nothing checks that a person's credential is their own.");
const HOST_CONFIRMS: Concern =
    ("host_confirms", "This program can confirm cards, with a token that it gets for a person.");
const OTHER_ORIGIN: Concern = ("other_origin", "Pages at this origin may call MCP and REST.");
const PLAIN_HTTP: Concern = ("plain_http", "Credentials are sent to this address without TLS.");
const UNLISTED: Concern =
    ("unlisted", "Its folders cannot be listed here, so no resource or skill is in this report.");
const POST_READ: Concern =
    ("post_read", "It is sent with no card. Only the connector file says that it changes nothing.");
const TOOL_READ: Concern = ("tool_read", POST_READ.1);
const CHILD: Concern = ("child", "The gateway runs this program. No signature covers its files.");
const CHILD_READS: Concern = ("child_reads", "The server may read everything here.");
const CHILD_WRITES: Concern =
    ("child_writes", "The server may change everything here, at any time.");
const CHILD_NETWORK: Concern = ("child_network", "The server may open network connections.");
const UNCONFINED: Concern = (
    "unconfined",
    "On a system that cannot confine the server, it may read the gateway's state and key.",
);
const MONITORED: Concern = ("monitored", "Its verdicts are logged, and never enforced.");
const OWN_POLICY: Concern = (
    "own_policy",
    "Its limits, row rules and approvals are code, and so are not listed under the roles.",
);
const OWN_LIMITS: Concern = ("sandbox_limits", "Its sandbox limits are not the default ones.");
const UNBARRED: Concern =
    ("unbarred", "Processes and entities with such names are barred by default, but not here.");
const UNATTENDED: Concern =
    ("unattended_writes", "An assistant with this profile can propose with nobody present.");
const SWITCHED_OFF: Concern = (
    "switched_off",
    "Its read tools start off, and so are not listed. An operator can switch them on at any time.",
);
const NO_LIMIT: Concern = (
    "irreversible_without_limit",
    "It cannot be undone, and no limit, budget or approval in the settings bounds it.",
);
const NO_RECORD_LIMIT: Concern = (
    "irreversible_in_bulk",
    "It cannot be undone, and only `card_records` bounds how many records one card changes.",
);
const FREE_FORM_FIELD: Concern =
    ("free_form_field", "It is free-form JSON, so the whitelist cannot tell what it holds.");
const FREE_FORM_INPUT: Concern =
    ("free_form_input", "It takes free-form JSON, so the connector does not bound what is sent.");

/// Each finding, in a fixed order.
pub(super) fn of(
    reviewed: &Reviewed,
    policies: &[PolicyReport],
    access: &[RoleAccess],
) -> Vec<Attention> {
    let mut by_role = BTreeMap::<_, BTreeSet<_>>::new();
    for access in access {
        for found in in_access(reviewed, access) {
            by_role.entry(found).or_default().insert(access.role.clone());
        }
    }
    let for_everyone = [in_configuration(reviewed), in_policies(reviewed, policies)].concat();
    let all = for_everyone.into_iter().map(|found| (found, BTreeSet::new())).chain(by_role);
    all.map(|(((kind, message), subject), roles)| Attention {
        kind,
        subject,
        message,
        roles: roles.into_iter().collect(),
    })
    .collect()
}

fn in_configuration(reviewed: &Reviewed) -> Vec<(Concern, String)> {
    let Reviewed { config, configuration, connector, catalog, extras, switches, .. } = reviewed;
    let is_shared = config.has_shared_account();
    let keys = [
        (reviewed.in_force.policies().is_empty(), NO_POLICY, "policy"),
        (!reviewed.signatures.has_trust, NO_TRUST, "trust"),
        (is_signed_whole(reviewed) && !vouches(&reviewed.signatures.set_up), UNSIGNED, "set-up"),
        (is_shared, SHARED_ACCOUNT, "application.account"),
        (!is_shared && !config.identifies_people(), UNVERIFIED_ACCOUNT, "application.account"),
        (is_plain_http(&configuration["application"]["url"]), PLAIN_HTTP, "application.url"),
        (is_plain_http(&configuration["observer"]["url"]), PLAIN_HTTP, "observer.url"),
        (is_plain_http(&configuration["notify"]["url"]), PLAIN_HTTP, "notify.url"),
        (is_plain_http(&configuration["public_url"]), PLAIN_HTTP, "public_url"),
        (connector["server"]["network"] == true, CHILD_NETWORK, "server.network"),
        (
            configuration["application"]["mcp"]["allow_unconfined"] == true,
            UNCONFINED,
            "application.mcp.allow_unconfined",
        ),
        (!reviewed.has_documents, UNLISTED, "conversation"),
    ];
    let mut found =
        Vec::from_iter(keys.into_iter().filter(|it| it.0).map(|it| (it.1, it.2.into())));
    found.extend(each(HOST_CONFIRMS, texts(&configuration["sign_in"]["host"]["clients"])));
    found.extend(each(OTHER_ORIGIN, texts(&configuration["allowed_origins"])));
    let concern = if connector["connector"] == "mcp" { TOOL_READ } else { POST_READ };
    found.extend(each(concern, crate::vouched::reads(connector).into_iter().map(|it| it.0)));
    let server = &connector["server"];
    found.extend(each(CHILD, server["command"][0].as_str().into_iter()));
    found.extend(each(CHILD_READS, texts(&server["read"])));
    found.extend(each(CHILD_WRITES, texts(&server["write"])));
    let profiles = extras.profiles.iter().filter(|(_, it)| it.base == Base::Scheduled);
    found.extend(each(UNATTENDED, profiles.filter(|it| it.1.approved_for_writes).map(|it| it.0)));
    let entities = catalog.tools().map(|tool| &tool.entity);
    found.extend(each(SWITCHED_OFF, entities.filter(|it| !switches.tools_on.contains(*it))));
    found
}

fn in_policies(reviewed: &Reviewed, policies: &[PolicyReport]) -> Vec<(Concern, String)> {
    let is_signed_singly = reviewed.signatures.has_trust && !is_signed_whole(reviewed);
    let mut found = Vec::new();
    for policy in policies {
        let needs_signature = !policy.builtin || policy.settings != serde_json::json!({});
        let concerns = [
            (is_signed_singly && needs_signature && !vouches(&policy.signature), UNSIGNED),
            (policy.monitor, MONITORED),
            (!policy.builtin && !policy.monitor, OWN_POLICY),
            (policy.own_limits, OWN_LIMITS),
        ];
        found.extend(concerns.into_iter().filter(|it| it.0).map(|it| (it.1, policy.name.clone())));
    }
    found.extend(each(
        UNBARRED,
        reviewed.standard().flat_map(|it| texts(&it.settings()["unbarred"])),
    ));
    found
}

/// Whether a gateway would require the set-up's signature, and not each policy's.
fn is_signed_whole(Reviewed { signatures, configuration, .. }: &Reviewed) -> bool {
    let has_connector = ["application", "observer"].iter().any(|it| !configuration[it].is_null());
    signatures.has_trust && (has_connector || signatures.set_up.is_some())
}

fn vouches(signature: &Option<SignatureSummary>) -> bool {
    signature.as_ref().is_some_and(SignatureSummary::vouches)
}

fn in_access(reviewed: &Reviewed, access: &RoleAccess) -> Vec<(Concern, String)> {
    let (catalog, mut found) = (&reviewed.catalog, Vec::new());
    for change in &access.changes {
        found.extend(unbounded(change, access).map(|it| (it, change.process.clone())));
        let inputs = catalog.process(&change.process).into_iter().flat_map(|it| it.inputs());
        let inputs = inputs.filter(|it| it.kind == Kind::Json && change.inputs.contains(&it.name));
        found.extend(each(
            FREE_FORM_INPUT,
            inputs.map(|it| format!("{}.{}", change.process, it.name)),
        ));
    }
    for read in &access.reads {
        let fields = catalog.entity(&read.entity).into_iter().flat_map(|it| &it.fields);
        let fields = fields.filter(|it| it.is_json() && read.fields.contains_key(&it.name));
        found
            .extend(each(FREE_FORM_FIELD, fields.map(|it| format!("{}.{}", read.entity, it.name))));
    }
    found
}

fn unbounded(change: &Changeable, access: &RoleAccess) -> Option<Concern> {
    let has_budget = access.budgets.iter().any(|it| it.process.as_ref() == Some(&change.process));
    // A rule that asks only for a passkey brings in no second person.
    let has_approver = change.approvals.iter().any(|it| !it.entry["role"].is_null());
    if change.reversible || has_budget || has_approver {
        return None;
    }
    let bounds_card = |key: &&str| change.limits.iter().any(|it| !it.entry[*key].is_null());
    match change.takes {
        _ if change.limits.is_empty() => Some(NO_LIMIT),
        Takes::Many if !["max_records", "max_sum"].iter().any(bounds_card) => Some(NO_RECORD_LIMIT),
        _ => None,
    }
}

/// One finding for each of `subjects`, sorted and without repeats.
fn each<T: ToString>(
    concern: Concern,
    subjects: impl Iterator<Item = T>,
) -> Vec<(Concern, String)> {
    let subjects = BTreeSet::from_iter(subjects.map(|it| it.to_string()));
    subjects.into_iter().map(|subject| (concern, subject)).collect()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn is_plain_http(address: &Value) -> bool {
    let url = address.as_str().and_then(|it| url::Url::parse(it.trim()).ok());
    url.is_some_and(|url| url.scheme() == "http" && !countersign_http::is_loopback(&url))
}
