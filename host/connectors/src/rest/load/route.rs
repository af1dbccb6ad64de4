//! Validates what every route has: its path, query, headers and body.

use countersign_files::Place;

use super::Checked;
use super::variables::Variables;
use crate::rest::body::{Encoding, patch_operations};
use crate::rest::path::Path;
use crate::rest::spec::{Inputs, Query, Route, Spec};
use crate::rest::template::Shape;

/// Headers that control routing and framing, or that the gateway sets. No file may set them.
pub(super) const OWN_HEADERS: [&str; 6] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    countersign_http::PROBE,
    countersign_http::READ,
];

/// Finds the conditions in each query and body, and the entity of each look-up's rows.
pub(super) fn settle(spec: &mut Spec) {
    let names = |inputs: &Inputs| Vec::from_iter(inputs.keys().cloned());
    let find_conditions = |query: &mut Query, body: &mut Option<Shape>, inputs: &[String]| {
        for shape in query.values_mut().map(|it| &mut it.value).chain(body) {
            shape.find_conditions(&|name| inputs.iter().any(|it| it == name));
        }
    };
    let mut listed = Vec::new();
    for (name, entity) in &mut spec.entities {
        for list in &mut entity.list {
            find_conditions(&mut list.query, &mut list.body, &names(&entity.filters));
            listed.push((list.route().path().outline(), name.clone()));
        }
    }
    for process in spec.processes.values_mut() {
        find_conditions(&mut process.query, &mut process.body, &names(&process.inputs));
    }

    let filters = spec.entities.values_mut().map(|it| &mut it.filters);
    for inputs in filters.chain(spec.processes.values_mut().map(|it| &mut it.inputs)) {
        let names = names(inputs);
        let lookups = inputs.values_mut().filter_map(|it| it.lookup.as_mut());
        for route in lookups.flat_map(|it| &mut it.list) {
            find_conditions(&mut route.query, &mut route.body, &names);
            let outline = route.route().path().outline();
            let mut listing = listed.iter().filter(|(path, _)| *path == outline).map(|(_, it)| it);
            let entity = listing.next().filter(|first| listing.all(|it| it == *first)).cloned();
            route.entity = route.entity.take().or(entity);
        }
    }
}

impl Variables<'_> {
    /// Checks the `route` of the table at `place`. Each variable of its path must have a value.
    pub(super) fn route(&self, route: Route<'_>, place: &Place) -> Checked {
        self.route_if_given(route, place)?;
        self.all_certain(route.path(), &place.at(route.key))
    }

    /// Checks a route that applies only when the variables of its path have values.
    pub(super) fn route_if_given(&self, route: Route<'_>, place: &Place) -> Checked {
        let one = "give the route as `get`, or as `post` if it is a POST that only reads";
        place.ensure(!route.key.is_empty(), one)?;
        self.path(route.path(), &place.at(route.key))?;
        self.query(&route.target.query, &place.at(route.key))?;
        self.query(route.query, place)?;
        if let Some(name) = route.query.keys().find(|it| route.target.query.contains_key(*it)) {
            return Err(place.at("query").at(name).error("the route has this parameter already"));
        }
        self.headers(route, &place.at("headers"))?;
        let Some(body) = route.body else { return Ok(()) };
        let place = place.at("body");
        place.ensure(route.key != "get", "a GET has no body; if this is a POST, write `post`")?;
        self.body(body, &place)?;
        self.encoding(route, body, &place)
    }

    /// Checks how the rows of `route` are read.
    pub(super) fn rows(
        &self,
        route: Route<'_>,
        rows: Option<&Path>,
        paging: Option<&str>,
        place: &Place,
    ) -> Checked {
        let is_list = rows.is_some_and(Path::is_list);
        place.at("rows").ensure(!is_list, "`rows` is the path of the list itself, without `[]`")?;
        let Some(name) = paging else { return Ok(()) };
        let declared = place.at("paging").find(&self.spec.paging, name, "an entry of [paging]")?;
        place.at("paging").ensure(
            rows.is_some() || (declared.total.is_none() && declared.next.is_none()),
            format_args!("`{name}` reads beside the rows, so `rows` must say where they stand"),
        )?;
        let in_body = self.spec.pages_in_body(route, paging);
        let is_table = route.body.is_none_or(|body| matches!(body, Shape::Object(_)));
        let message =
            "paging goes in the body, so that must be a table; or give the paging `in_query`";
        place.at("body").ensure(is_table || !in_body, message)?;
        match declared.parameters().find(|name| sets(route, name, in_body)) {
            Some(name) => {
                let place = place.at(if in_body { "body" } else { "query" }).at(name);
                Err(place.error(format_args!("paging sets `{name}`")))
            }
            None => Ok(()),
        }
    }

    /// Checks that a route may set the header `name`.
    pub(super) fn header_name(&self, name: &str, place: &Place) -> Checked {
        let application = &self.spec.application;
        let own = [&application.credential, &application.channel].map(|it| it.header.0.as_str());
        let taken = format_args!("the header `{name}` is already set");
        place.ensure(!OWN_HEADERS.contains(&name) && !own.contains(&name), taken)?;
        place.ensure(
            !application.forbids(name) && !matches!(name, "authorization" | "cookie"),
            format_args!("the header `{name}` could make a request run as someone else"),
        )
    }

    fn headers(&self, route: Route<'_>, place: &Place) -> Checked {
        for (name, value) in route.headers {
            let (name, place) = (name.0.as_str(), place.at(&name.0));
            self.header_name(name, &place)?;
            let is_read = route.key != "request";
            let message = format_args!("`{name}` could turn a read into a write");
            place.ensure(!is_read || !overrides_method(name), message)?;
            let is_plain = value.outline().bytes().all(|it| (b' '..=b'~').contains(&it));
            place.ensure(is_plain, "a header's value is one line of ASCII")?;
            let is_fixed = name == "content-type" || overrides_method(name);
            place.ensure(
                !is_fixed || value.variables().next().is_none(),
                "this takes no variable",
            )?;
            self.text(value, &place)?;
        }
        Ok(())
    }

    /// Checks that `body` can be sent as its `Content-Type`.
    fn encoding(&self, route: Route<'_>, body: &Shape, place: &Place) -> Checked {
        let declared = self.spec.content_type(route);
        match Encoding::of(&declared) {
            None => Err(place.error(format_args!(
                "a body cannot be sent as `{declared}`, only as JSON or a form, in UTF-8"
            ))),
            Some(Encoding::Json) => Ok(()),
            Some(Encoding::Form) => {
                place.ensure(matches!(body, Shape::Object(_)), "the body of a form is a table")
            }
            Some(Encoding::JsonPatch) => {
                let operations: Vec<_> = patch_operations(body).collect();
                place.ensure(
                    !operations.is_empty() && operations.len() == body.parts().count(),
                    "a JSON Patch is a list of tables, each with a constant `op` and `path`",
                )?;
                operations
                    .iter()
                    .flat_map(|it| &it.keys)
                    .try_for_each(|it| self.permitted(it, place))
            }
        }
    }
}

/// Whether `route` itself sets the parameter `name`, in its body or else in its query.
pub(super) fn sets(route: Route<'_>, name: &str, in_body: bool) -> bool {
    if !in_body {
        return route.parameters().any(|(key, _)| key == name);
    }
    let found = name.split('.').try_fold(route.body, |shape, key| match shape {
        Some(Shape::Object(members)) => Some(members.get(key)),
        _ => None,
    });
    found.flatten().is_some()
}

/// Whether the header `name` asks a server to take a request for one of another method.
pub(super) fn overrides_method(name: &str) -> bool {
    matches!(name, "x-http-method-override" | "x-http-method" | "x-method-override")
}
