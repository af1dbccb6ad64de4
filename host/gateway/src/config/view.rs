//! Rearranges a file of `[applications.NAME]` tables into the file that one of them would have alone.
//!
//! All that reads a configuration, from a start to a review, then needs to know only that form.

use countersign_core::scope;
use countersign_files::TomlFile;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The top-level tables that are about one application, and so go beneath its own.
pub(super) const NESTED: [&str; 3] = ["switches", "connect", "observer"];

/// An application that has either of these takes neither from the top level.
const FACTS: [&str; 2] = ["facts", "people"];

/// `file` as the application called `name` sees it or, with `None`, as the gateway's own tools do.
pub(super) fn of(file: &TomlFile, name: Option<&str>) -> TomlFile {
    let name = name.map(String::from);
    file.viewed(move |top| {
        let Some(DeValue::Table(mut all)) = top.remove("applications").map(Spanned::into_inner)
        else {
            return;
        };
        let (name, known) = (name.as_deref(), Vec::from_iter(all.keys().map(|it| it.to_string())));
        // Takes this application's name off a tool or process. False for another's.
        let localise = |value: &mut Spanned<DeValue<'_>>| {
            let qualified = value.get_ref().as_str().and_then(scope::split);
            let Some((owner, local)) = qualified.filter(|it| known.iter().any(|name| name == it.0))
            else {
                return true;
            };
            let (is_own, local) = (Some(owner) == name, local.to_owned());
            *value.get_mut() = DeValue::String(local.into());
            is_own
        };
        for (_, profile) in table(top.get_mut("profiles")).into_iter().flatten() {
            keep(table(Some(profile)).and_then(|it| it.get_mut("tools")), localise);
        }
        if let Some(budgets) = table(top.get_mut("budgets")) {
            let kept = std::mem::take(budgets).into_iter().filter_map(|(name, mut budget)| {
                let process = table(Some(&mut budget)).and_then(|it| it.get_mut("process"));
                process.is_none_or(localise).then_some((name, budget))
            });
            *budgets = kept.collect();
        }
        keep(top.get_mut("policy"), |policy| {
            policy.get_ref().get("application").is_none_or(|it| it.get_ref().as_str() == name)
        });
        if let Some((key, mut own)) = name.and_then(|name| all.remove_entry(name)) {
            table(Some(&mut own)).into_iter().for_each(|own| lift(own, top));
            top.insert(Spanned::new(key.span(), "application".into()), own);
        }
    })
}

/// Moves the tables beneath an application's `own` to the `top`.
fn lift<'text>(own: &mut DeTable<'text>, top: &mut DeTable<'text>) {
    if FACTS.into_iter().any(|key| own.contains_key(key)) {
        FACTS.into_iter().for_each(|key| drop(top.remove(key)));
    }
    top.extend(NESTED.into_iter().chain(FACTS).filter_map(|key| own.remove_entry(key)));
}

fn table<'a, 'text>(
    value: Option<&'a mut Spanned<DeValue<'text>>>,
) -> Option<&'a mut DeTable<'text>> {
    match value?.get_mut() {
        DeValue::Table(table) => Some(table),
        _ => None,
    }
}

/// Keeps those items of `list` for which `is_kept` holds. It may change them.
fn keep<'text>(
    list: Option<&mut Spanned<DeValue<'text>>>,
    is_kept: impl Fn(&mut Spanned<DeValue<'text>>) -> bool,
) {
    if let Some(DeValue::Array(items)) = list.map(Spanned::get_mut) {
        let kept = items.iter().cloned().filter_map(|mut it| is_kept(&mut it).then_some(it));
        *items = kept.collect();
    }
}
