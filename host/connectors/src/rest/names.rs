//! Resolves the assistant's arguments for a request: ids to keys, and names to ids.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use countersign_core::arguments::Arguments;
use countersign_core::catalog::FieldRef;
use countersign_core::refusal::{Code, Hint, Refusal};
use serde_json::Value;

use super::Session;
use super::client::Miss;
use super::filter::{alike, items};
use super::hidden::judged_fields;
use super::pages::Pages;
use super::request::Request;
use super::rows::Reader;
use super::scope::Scope;
use super::spec::{Inputs, Lookup, LookupRoute};
use super::template::{root, spelt};
use crate::refusals;

/// How many names are offered in place of one that was not found.
const MAX_NEAREST: usize = 5;

/// The ids looked up so far in one call, by the input's name and the routes that were read.
pub(super) type LookupCache = HashMap<(String, Vec<Request>), Value>;

/// A row of a look-up's route.
struct Listed {
    name: Value,
    /// Its name as it may be suggested.
    shown: Value,
    /// Set if its name is sought.
    id: Option<Value>,
}

impl Session<'_> {
    /// A scope with only the person's variables.
    pub(super) fn scope(self) -> Scope {
        Scope::new(&self.caller.identity)
    }

    /// Binds `arguments` to variables. Errors put `prefix` before an argument's name.
    ///
    /// A record that an argument names is read first, so that a request under a hidden record fails
    /// in the same way as one under a missing record.
    pub(super) async fn bind(
        self,
        inputs: &Inputs,
        arguments: &Arguments,
        prefix: &str,
    ) -> Result<Scope, Refusal> {
        let mut scope = self.scope();
        for (name, input) in inputs {
            let Some(given) = arguments.get(name) else { continue };
            input.check_patterns(given, &format!("{prefix}{name}"))?;
            if let (Some(entity), Some(id)) = (&input.id_of, given.as_str()) {
                let entity = self.rest.entity(entity)?;
                let path = format!("{prefix}{name}");
                let row = self.record(entity, id, &path, &[]).await?;
                insist_on_spelling(&path, id, &row.record.id)?;
                scope.name_record(name, &entity.key, &row.record.id, &row.parts);
                scope.identities.insert(name.clone(), row.record.identity.into());
            } else if let Some(stands_for) = &input.value {
                if *given == true {
                    scope.set(name, scope.fill(stands_for)?.unwrap_or_default());
                }
            } else {
                scope.set(name, given.clone());
            }
        }
        Ok(scope)
    }

    /// Sets `NAME.id` for each input with a look-up that was given, and whose id is `used`.
    pub(super) async fn look_up(
        self,
        inputs: &Inputs,
        used: &[&str],
        scope: &mut Scope,
        prefix: &str,
        looked: &mut LookupCache,
    ) -> Result<(), Refusal> {
        for (name, input) in inputs {
            let (Some(lookup), Some(given)) = (&input.lookup, scope.get(name)) else { continue };
            let variable = format!("{name}.id");
            if !used.contains(&variable.as_str()) {
                continue;
            }
            let is_known = |name: &str| root(name) == "me" || scope.get(name).is_some();
            let routes =
                lookup.list.iter().filter(|it| it.route().path().variables().all(is_known));
            let routes: Vec<_> = routes.collect();
            let requests = routes.iter().map(|it| self.rest.request(it.route(), scope));
            let asked = (name.clone(), requests.collect::<Result<Vec<_>, _>>()?);
            let id = match looked.get(&asked) {
                Some(id) => id.clone(),
                None if given.is_null() => lookup.none.clone().unwrap_or_default(),
                None => {
                    let (mut known, path) = (Vec::new(), format!("{prefix}{name}"));
                    for asked in
                        routes.iter().copied().zip(&asked.1).filter(|_| !items(given).is_empty())
                    {
                        let listed = self.names(items(given), lookup, asked, scope).await?;
                        let problem =
                            "cannot be looked up, since the person is not shown such names.";
                        known.extend(
                            listed.ok_or_else(|| {
                                Refusal::about(Code::InvalidValue, &path, problem)
                            })?,
                        );
                    }
                    let field = input.named_field.as_ref();
                    let id = |it| id_named(it, &known, &path, field);
                    match given {
                        Value::Array(names) => names.iter().map(id).collect::<Result<_, _>>()?,
                        name => id(name)?,
                    }
                }
            };
            looked.insert(asked, id.clone());
            scope.set(variable, id);
        }
        Ok(())
    }

    /// The rows that `route` lists, apart from those that its entity's guard or a policy hides.
    /// `None` if the entity's whitelist withholds their names, since finding one would confirm it.
    async fn names(
        self,
        sought: &[Value],
        lookup: &Lookup,
        (route, request): (&LookupRoute, &Request),
        scope: &Scope,
    ) -> Result<Option<Vec<Listed>>, Refusal> {
        let entity = route.entity.as_ref().map(|it| self.rest.entity(it)).transpose()?;
        let list = entity.and_then(|it| it.list_at(route.route()));
        let is_judged = entity.map_or(Ok(false), |it| self.may_hide(&it.name))?;
        let reader = entity.map(|entity| {
            let fields = if is_judged { judged_fields(entity) } else { Vec::new() };
            Reader::new(entity, list, &fields, scope, &self.rest.links)
        });
        let mut reader = reader.transpose()?;
        let mut projection = reader.as_mut().map(|it| take(&mut it.projection)).unwrap_or_default();
        let (name_slot, id_slot) = (projection.add(&lookup.name), projection.add(&lookup.id));
        let (mut known, mut records) = (Vec::new(), Vec::new());
        let (rows, paging) = (route.rows.as_ref(), route.paging.as_deref());
        let pages = Pages { request: request.clone(), rows, paging, enough: usize::MAX };
        let read = self.rest.each_row(&self.caller.credential, pages, &projection, |row| {
            match &reader {
                Some(reader) if !reader.passes_guard(row)? => return Ok(true),
                Some(reader) if is_judged => {
                    let Some(row) = reader.row(row)? else { return Ok(true) };
                    records.push(row.record);
                }
                _ => {}
            }
            let name = row.value(name_slot)?.ok_or_else(|| refusals::lacks("lookup.name"))?;
            let id = || {
                let id = row.value(id_slot)?.filter(|id| spelt(id).is_some());
                id.ok_or_else(|| refusals::lacks("lookup.id"))
            };
            let id = sought.iter().any(|it| alike(it, &name)).then(id).transpose()?;
            known.push(Listed { shown: name.clone(), name, id });
            Ok(true)
        });
        match read.await {
            Ok(extent) if !extent.is_whole => return Err(refusals::incomplete()),
            Ok(_) | Err(Miss::Absent(_)) => {}
            Err(Miss::Failed(refusal)) => return Err(refusal),
        }
        let Some(entity) = entity else { return Ok(Some(known)) };
        if is_judged {
            let each = known.into_iter().zip(self.kept(entity, &records).await?);
            known = each.filter_map(|(known, is_kept)| is_kept.then_some(known)).collect();
        }
        let names = known.iter().map(|it| it.name.clone()).collect();
        let shown = self.shown(entity, list, &lookup.name, names)?;
        Ok(shown.map(|all| {
            known.into_iter().zip(all).map(|(it, shown)| Listed { shown, ..it }).collect()
        }))
    }
}

/// Requires the canonical id. An application may ignore case or leading zeros; a policy does not.
pub(super) fn insist_on_spelling(path: &str, given: &str, found: &str) -> Result<(), Refusal> {
    if given == found { Ok(()) } else { Err(Refusal::misspelt(path, found)) }
}

/// The one id that `name`, given at `path`, has among `known`. If there is none, the refusal has
/// the nearest values of `field`.
fn id_named(
    name: &Value,
    known: &[Listed],
    path: &str,
    field: Option<&FieldRef>,
) -> Result<Value, Refusal> {
    let invalid = |problem| Refusal::about(Code::InvalidValue, path, problem);
    let mut ids = known.iter().filter(|it| alike(&it.name, name)).filter_map(|it| it.id.as_ref());
    if let Some(id) = ids.next() {
        let problem = "is the name of more than one, so the person must choose in the application.";
        return if ids.all(|other| other == id) { Ok(id.clone()) } else { Err(invalid(problem)) };
    }
    let mut refusal =
        invalid("is not a name that the application has there. Check its exact spelling.");
    let Some(field) = field.filter(|_| !known.is_empty()) else { return Err(refusal) };
    let sought =
        String::from_iter(spelt(name).unwrap_or_default().chars().take(100)).to_lowercase();
    let likeness = |it: &str| strsim::jaro_winkler(&it.to_lowercase(), &sought);
    let names = BTreeSet::from_iter(known.iter().filter_map(|it| spelt(&it.shown)));
    let mut nearest: Vec<_> = names.into_iter().map(|it| (likeness(&it), it)).collect();
    nearest.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let nearest: Vec<_> =
        nearest.into_iter().take(MAX_NEAREST).map(|(_, it)| it.into_owned()).collect();
    refusal.hint = Some((field.clone(), Hint::Nearest(nearest)).into());
    Err(refusal)
}
