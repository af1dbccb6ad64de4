//! What to change, for each kind of finding.

use countersign_core::refusal::Code;

pub(super) const ADDRESS: &str = "give the application's own address as `url` or `url_env`";
pub(super) const NAME: &str = "correct the name, or take it out";
pub(super) const NO_POLICY: &str = "add a [[policy]] to the configuration, such as `standard`";
pub(super) const PIN: &str = "review the difference, and take the tool's pin from a new draft by \
    `countersign import mcp`; or take out what calls it";
pub(super) const SERVER: &str =
    "check the connector's [server] and the application's `url`, and read the log above";
pub(super) const SKILL: &str = "correct the file, or move its folder out of the skills";
pub(super) const KEY: &str =
    "make the entity's `key` read the property whose value its `get` takes in the path";
pub(super) const FIELD: &str = "correct the field's path in the connector, take it off the \
    whitelist, or check as a person who sees a record that has it";
pub(super) const FILTER: &str = "correct its parameter in the list's `query` or `body`, or take it \
    out there, so that the gateway applies the filter's test itself";
pub(super) const PAGING: &str = "give the list a `paging` whose `page`, `offset` or `next` the \
    application uses, and whose `total` counts this list; ask for an order that never ties";
pub(super) const LATER_PAGE: &str = "lower the paging's `most`, and check its parameters' names; \
    if `next` is an address, it must be beneath the application's `url` or `link_url`";
pub(super) const FIRST_PAGE: &str =
    "set the paging's `first = 0`, or use `offset` if its parameter counts rows and not pages";
pub(super) const TOTAL: &str = "make the paging's `total`, or the list's `count`, give the number \
    of rows in the whole list, or take it out; if one page of rows is missing, set `first = 0`";
pub(super) const COUNT: &str =
    "correct the path and the `from` of the list's `count`, or take it out";
pub(super) const SORT: &str =
    "correct this entry of the list's `sort`, or take it out, so that the gateway sorts";

/// For a read that was refused with `code`.
pub(super) fn route(code: Code) -> &'static str {
    match code {
        Code::FilterIgnored => FILTER,
        Code::CredentialRejected | Code::NotConnected => {
            "check `credential` in the connector's [application], and add the person again"
        }
        Code::NotFound => {
            "check the route's path and each --given value, and that this person may \
            read it in the application"
        }
        Code::ApplicationRefused => {
            "compare the route's path, `query`, `headers` and `body` with \
            the application's documents, and check that this person may read it"
        }
        Code::ApplicationUnavailable => {
            "check the application's `url`, the connector's `api` and \
            the route's path, and compare `rows`, `row`, `key` and the fields with a real reply"
        }
        Code::NotRunnable => PIN,
        Code::InvalidValue | Code::MissingInput => "give a value that fits with --given",
        _ => "check as a person whom the policies allow this read",
    }
}
