//! Detects that a list has more rows, from the members that servers commonly use for paging.
//!
//! These members are not declared in the connector file, so if they disagree, "more rows" wins.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::rest::path::{Path, Step};

// Names are compared in lower case, ignoring punctuation.
const TOTALS: &str = "odatacount totalcount totalelements totalresults";
/// In a record, such as an order with its lines, these may not be a row count.
const VAGUE_TOTALS: &str = "count total totalentries totalitems totalrecords totalrows totalsize";
const MORE_FLAGS: &str = "hasmore hasnext hasnextpage";
const NEXT_TOKENS: &str = "nextcursor nextlink nextpagetoken odatanextlink";
/// In a record, these may name another record.
const VAGUE_NEXTS: &str = "next nextpage nextpageurl nexttoken nexturl";
/// Objects that may hold paging members, besides those on the path to the rows.
const HOLDERS: &str = "links meta metadata page pageinfo pagination paging responsemetadata";
/// How deep those objects may nest, as in `meta.pagination.total`.
const MAX_HOLDER_DEPTH: usize = 2;

/// An object with one of these is a record.
const RECORD_MEMBERS: &str = "currency id pk subtotal uuid";
/// An object with its rows under one of these names is a list wrapper, unless it is a record.
const WRAPPER_ROWS: &str = "data hits objects records results rows";
/// Other members that are usual in a list wrapper.
const WRAPPER_MEMBERS: &str = "code currentpage cursor error errors first kind last lastpage \
    limit message object offset ok pages pagesize perpage prev previous requestid size skip start \
    success took totalpages";

#[derive(Default)]
pub(super) struct Hints {
    /// The largest count of all rows.
    pub(super) total: Option<usize>,
    /// Whether a page follows, if the reply says.
    pub(super) has_more: Option<bool>,
    /// Whether it has a next page's token, number or address.
    pub(super) names_next: bool,
}

/// An object's members. It is empty for any other value.
struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl Hints {
    /// Reads the hints in each object of `body` on the path to its `rows`.
    pub(super) fn read(&mut self, body: &str, rows: &Path, is_paged: bool) {
        let mut object = body;
        for (depth, turn) in rows.steps().iter().enumerate() {
            let Step::Member(name) = turn else { return };
            let members = Members::of(object);
            let Some(inner) = members.0.get(name).map(|&it| it.get()) else { return };
            let is_listing = is_paged && depth == 0;
            let is_wrapper = is_listing || members.is_wrapper_of(name);
            self.read_members(&members, is_wrapper);
            self.read_holders(&members, is_listing || !members.is_record(), MAX_HOLDER_DEPTH);
            object = inner;
        }
    }

    fn read_holders(&mut self, members: &Members<'_>, is_wrapper: bool, depth: usize) {
        for holder in members.named(HOLDERS).filter(|_| depth > 0).map(Members::of) {
            self.read_members(&holder, is_wrapper);
            self.read_holders(&holder, is_wrapper, depth - 1);
        }
    }

    fn read_members(&mut self, members: &Members<'_>, is_wrapper: bool) {
        let vague = members.named(VAGUE_TOTALS).filter(|_| is_wrapper);
        let totals = members.named(TOTALS).chain(vague);
        let totals = totals.filter_map(|it| it.trim_matches('"').parse::<usize>().ok());
        self.total = totals.chain(self.total).max();
        let flags = members.named(MORE_FLAGS).filter_map(|it| it.parse::<bool>().ok());
        self.has_more = flags.chain(self.has_more).max();
        self.names_next |= members.named(NEXT_TOKENS).any(|it| token(it).is_some())
            || members
                .named(VAGUE_NEXTS)
                .filter_map(token)
                .any(|it| it.contains('?') || is_wrapper && !it.contains(char::is_whitespace));
    }
}

impl<'a> Members<'a> {
    fn of(json: &'a str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    /// The JSON text of each member that has one of these `names`.
    fn named(&self, names: &'static str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| is_in(names, name)).map(|(_, &value)| value.get())
    }

    fn is_record(&self) -> bool {
        self.named(RECORD_MEMBERS).next().is_some()
    }

    /// Whether this object only wraps the list under `rows`, and has no values of its own.
    fn is_wrapper_of(&self, rows: &str) -> bool {
        let lists =
            [TOTALS, VAGUE_TOTALS, MORE_FLAGS, NEXT_TOKENS, VAGUE_NEXTS, HOLDERS, WRAPPER_MEMBERS];
        let is_usual = |(name, value): (&String, &&RawValue)| {
            name == rows
                || lists.iter().any(|list| is_in(list, name))
                || (name == "status" && is_in("ok success", value.get()))
        };
        // Beside order or invoice lines, `total` is an amount and not a row count.
        let are_lines = is_in("lineitems lines orderlines invoicelines", rows);
        !self.is_record()
            && (is_in(WRAPPER_ROWS, rows) || !are_lines && self.0.iter().all(is_usual))
    }
}

/// The string, number or `href` in `json`. `None` for values that mean no page, such as 0 or "".
fn token(json: &str) -> Option<String> {
    let json = Members::of(json).named("href").next().unwrap_or(json);
    let number = || json.parse::<u64>().ok().filter(|it| *it > 0).map(|it| it.to_string());
    serde_json::from_str::<String>(json).ok().or_else(number).filter(|it| !it.is_empty())
}

fn is_in(names: &str, name: &str) -> bool {
    let letters = name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase);
    let name = String::from_iter(letters);
    names.split(' ').any(|it| it == name)
}
