//! Checks reserved names. A name that no process has is allowed, since the application may accept
//! undeclared inputs. A name within one edit of a declared input is reported as a typo.

use std::collections::BTreeMap;

use countersign_core::catalog::{Input, Kind, Process};
use countersign_core::policy::{Closed, Reserved};
use countersign_files::document::Node;
use countersign_policy::{Severity, Unbound};

use super::checker::Checker;
use super::nearness::{is_slip, letters};

/// Shorter names, such as `file` and `fill`, are not treated as typos of each other.
const MIN_LETTERS: usize = 5;

/// The minimum for a pattern, or for a plural such as `values` against `value`.
const MIN_LETTERS_IF_LOOSE: usize = 7;

/// Maps each input's name, and the key it is sent as, to the processes that have the input.
type Keys<'a> = BTreeMap<&'a str, Vec<&'a str>>;

impl Checker<'_> {
    /// The `[reserved]` table of the standard policy.
    pub(super) fn reserved(&mut self, table: &Node<'_>) {
        let Some(catalog) = self.catalog.filter(|_| table.exists()) else { return };
        // These come from the application's own document, and the connector enforces them too.
        let connector = self.set_up.connector.iter().map(|it| it.top().get("application"));
        let forbidden = connector.flat_map(|it| it.get("forbidden").texts());
        let internal =
            catalog.processes().flat_map(|it| it.backend_inputs.iter().chain(&it.control_names));
        let real: Vec<_> =
            forbidden.map(|(name, _)| name).chain(internal.map(String::as_str)).collect();

        let mut written = [table.get("names").texts(), table.get("patterns").texts()].concat();
        written.retain(|(name, _)| !real.contains(name));
        self.near_misses(&written, &keys(catalog.processes()));
    }

    /// The `backend_inputs` of one process in a connector file.
    pub(super) fn backend_inputs(&mut self, list: &Node<'_>, process: &Process) {
        self.near_misses(&list.texts(), &keys([process]));
    }

    fn near_misses(&mut self, written: &[(&str, Node<'_>)], keys: &Keys<'_>) {
        let lists = |key| {
            self.settings.iter().flat_map(move |it| it.top().get("reserved").get(key).texts())
        };
        let lookalikes: Vec<_> = lists("lookalikes").map(|(name, _)| name).collect();
        let all = lists("names").chain(lists("patterns")).map(|(name, _)| name);
        let all = reserving(all.chain(written.iter().map(|(name, _)| *name)));
        for (name, place) in written {
            let mut near = keys.iter().filter(|(key, _)| is_near_miss(name, key));
            let is_meant =
                |(key, _): &(&&str, &Vec<&str>)| !lookalikes.contains(key) && !all.holds(key);
            let Some(first) = near.find(is_meant) else { continue };
            let own = reserving([*name]);
            if keys.keys().any(|key| own.holds(key)) {
                continue;
            }
            let input = first.0;
            let problem = format!("`{name}` reserves no input, and is a slip away from `{input}`");
            let help = format!("did you mean `{input}`? If not, put it in `reserved.lookalikes`");
            let processes = [first].into_iter().chain(near.filter(is_meant)).flat_map(|(_, it)| it);
            let unbound = Unbound::new(place, Severity::Restriction, problem).with_help(Some(help));
            self.found.push(unbound.closing(processes.map(|it| Closed::Process((*it).into()))));
        }
    }
}

fn is_near_miss(written: &str, key: &str) -> bool {
    let is_plural = |one: &str, other: &str| one.strip_suffix('s') == Some(other);
    let is_loose = written.contains('*') || is_plural(written, key) || is_plural(key, written);
    let least = if is_loose { MIN_LETTERS_IF_LOOSE } else { MIN_LETTERS };
    letters(written) >= least && is_slip(written, key)
}

/// Treats each name as a pattern. A pattern without `*` matches only that name.
fn reserving<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Reserved {
    Reserved { patterns: patterns.into_iter().map(Into::into).collect(), ..Reserved::default() }
}

fn keys<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Keys<'a> {
    let mut keys = Keys::new();
    for process in processes {
        let mut pending: Vec<&Input> = process.screens.iter().flat_map(|it| &it.inputs).collect();
        while let Some(input) = pending.pop() {
            for key in input.sent_as.iter().chain([&input.name]) {
                keys.entry(key).or_default().push(&process.name);
            }
            pending.extend(members(&input.kind));
        }
    }
    keys
}

fn members(kind: &Kind) -> &[Input] {
    match kind {
        Kind::Object(members) => members,
        Kind::List(item) => members(item),
        _ => &[],
    }
}
