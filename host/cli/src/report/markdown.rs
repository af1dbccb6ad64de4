//! A review report as Markdown. Whatever comes from the set-up's files is in a code span.

use countersign_gateway::application::Takes;
use countersign_policy::{SignatureSummary, SignerSummary};
use countersign_review::{
    Attention, BudgetLine, Changeable, Condition, PolicyReport, Readable, Report, RoleAccess,
};

use crate::output::code_span as code;

const SCOPE: &str = "Each role is that of someone with no other role, no tenant or attribute, and \
    every permission, under the switches that the configuration starts with. Unless the account is \
    shared, the application's own rights narrow it further. Every change needs a confirmed card.";

/// What stands in place of the report on an `application` that could not be made.
pub fn of_error(application: Option<&str>, error: &anyhow::Error) -> String {
    format!("{}\n\nIt could not be made: {}\n", title(application), code(&format!("{error:#}")))
}

fn title(application: Option<&str>) -> String {
    let of = application.map(|name| format!(" of {}", code(name))).unwrap_or_default();
    format!("# Review report{of}")
}

pub fn of(application: Option<&str>, report: &Report) -> String {
    let mut blocks = vec![title(application), summary(report).join("\n")];
    blocks.push("## Deserves attention".into());
    blocks.push(or_nothing(report.attention.iter().map(attention).collect()));
    blocks.push("## Policies".into());
    for it in &report.policies {
        blocks.extend([format!("### {}", code(&it.name)), policy(it).join("\n")]);
    }
    blocks.extend(["## Access".into(), SCOPE.into()]);
    blocks.extend(report.access.iter().flat_map(access));
    blocks.join("\n\n") + "\n"
}

fn summary(report: &Report) -> Vec<String> {
    let limits = report.limits.iter().map(|(name, most)| format!("{name} = {most}"));
    let mut lines = vec![format!("- Set-up: `{}`", report.set_up)];
    lines.push(format!("- Signature: {}", report.signature.as_ref().map_or("none".into(), signed)));
    lines.extend(report.connector.map(|digest| format!("- Connector: `{digest}`")));
    lines.extend(report.connector_as_signed.map(|it| format!("- Connector, as signed: `{it}`")));
    lines.push(format!("- Catalog: `{}`", report.catalog));
    lines.push(format!("- The gateway's limits: {}", list(limits)));
    lines.push(format!("- The time that policies looked up: {}", report.at));
    lines
}

fn attention(Attention { kind, subject, message, roles }: &Attention) -> String {
    let roles = Vec::from_iter(roles.iter().map(role)).join(", ");
    let whom = if roles.is_empty() { String::new() } else { format!(" For: {roles}.") };
    format!("- **{}**, {}: {message}{whom}", kind.replace('_', " "), code(subject))
}

fn policy(policy: &PolicyReport) -> Vec<String> {
    let marks = [
        (policy.builtin, ", built in"),
        (policy.pinned, ", pinned"),
        (policy.monitor, ", monitored"),
    ];
    let marks: String = marks.iter().filter(|it| it.0).map(|it| it.1).collect();
    let mut lines = vec![
        format!("- Manifest: {}{marks}", code(&policy.manifest)),
        format!("- Component: `{}`", policy.component),
        format!("- Settings: `{}`", policy.settings_digest),
        format!(
            "- Signature: {}",
            policy.signature.as_ref().map_or("none of its own".into(), signed)
        ),
        format!("- Decides: {}", list(&policy.decisions)),
    ];
    // The standard policy's settings are under each role, and its rules are in the manual.
    if !policy.builtin {
        lines.push(format!("- With the settings: {}", code(&policy.settings.to_string())));
        let rules = policy.rules.iter();
        lines.extend(rules.map(|it| format!("- Rule {}: {}", code(&it.id), code(&it.reason))));
    }
    lines
}

fn signed(SignatureSummary { name, serial, signers }: &SignatureSummary) -> String {
    let each = signers.iter().map(|SignerSummary { key, valid, trusted }| {
        let trusted = if *trusted { "trusted" } else { "not trusted" };
        let valid = if *valid { "" } else { ", and not of what is there now" };
        format!("`{key}` ({trusted}{valid})")
    });
    let name = name.as_deref().map_or("no name".into(), code);
    format!("{name}, serial {serial}, by {}", Vec::from_iter(each).join(", "))
}

fn access(access: &RoleAccess) -> Vec<String> {
    let others = [
        labelled("- Conversation tools", &access.conversation_tools),
        labelled("- Resources", &access.resources),
        labelled("- Skills", &access.skills),
    ];
    let others = others.into_iter().flatten().chain(access.budgets.iter().map(budget));
    vec![
        format!("### For {}, as {}", role(&access.role), list(&access.profiles)),
        "Reads:".into(),
        or_nothing(access.reads.iter().flat_map(readable).collect()),
        "Changes:".into(),
        or_nothing(access.changes.iter().flat_map(changeable).collect()),
        "Other tools, and budgets:".into(),
        or_nothing(others.collect()),
    ]
}

fn readable(read: &Readable) -> Vec<String> {
    let by = match read.tools.is_empty() {
        true => "only by selecting records for a change".into(),
        false => format!("with {}", list(&read.tools)),
    };
    let fields = read.fields.iter().map(|(field, treatment)| match treatment.as_str() {
        "show" => field.clone(),
        _ => format!("{field} ({treatment})"),
    });
    let mut lines = vec![format!("- {}, {by}", code(&read.entity))];
    lines.extend(labelled("  - Fields", &Vec::from_iter(fields)));
    lines.extend(labelled("  - Hidden", &read.hidden_fields));
    lines.extend(read.row_rules.iter().map(|it| condition("Rows", it)));
    if read.row_rules.is_empty() {
        let rows = if read.rows_filtered { "a policy may hide some" } else { "all" };
        lines.push(format!("  - Rows: {rows}"));
    }
    lines
}

fn changeable(change: &Changeable) -> Vec<String> {
    let on = match (change.takes, change.entity.as_deref().map(code)) {
        (Takes::One, Some(entity)) => format!(", on one {entity}"),
        (Takes::Many, Some(entity)) => format!(", on any number of {entity}"),
        _ => String::new(),
    };
    let undo = if change.reversible { "can be undone" } else { "cannot be undone" };
    let (process, label) = (code(&change.process), code(&change.label.plain()));
    let mut lines = vec![format!("- {process} ({label}){on}; it {undo}")];
    lines.extend(labelled("  - Needs the permission", change.permission.as_slice()));
    lines.extend(labelled("  - Inputs", &change.inputs));
    lines.extend(labelled("  - Cannot be set", &change.closed_inputs));
    lines.extend(change.limits.iter().map(|it| condition("Limit", it)));
    lines.extend(change.approvals.iter().map(|it| condition("Approval", it)));
    lines
}

/// An entry of the standard policy's settings, as it is written there.
fn condition(title: &str, Condition { setting, entry }: &Condition) -> String {
    let members = entry.as_object().into_iter().flatten().filter(|(key, _)| *key != "process");
    let members = members.map(|(key, value)| format!("{key} = {value}"));
    format!("  - {title}: {}, from {}", list(members), code(setting))
}

fn budget(BudgetLine { name, counts, limit, window, process, input }: &BudgetLine) -> String {
    let of: String = input.iter().chain(process).map(|it| format!(" of {}", code(it))).collect();
    format!("- Budget {}: `{}`{of}, at most {limit} in {window}", code(name), counts.as_str())
}

fn role(role: &Option<String>) -> String {
    role.as_deref().map_or("no role".into(), |role| format!("role {}", code(role)))
}

fn labelled(label: &str, names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("{label}: {}", list(names)))
}

fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    Vec::from_iter(names.into_iter().map(|name| code(name.as_ref()))).join(", ")
}

fn or_nothing(lines: Vec<String>) -> String {
    if lines.is_empty() { "Nothing.".into() } else { lines.join("\n") }
}
