//! How a query's conditions relate to the application's own filters.

use serde_json::{Map, Value};

use super::condition::Operator;
use super::scalar::{Operand, Shown};
use super::{Condition, Fields, Query};
use crate::arguments::{Arguments, refuse_unknown_keys};
use crate::catalog::{Kind, Parameter};
use crate::refusal::{Code, Refusal};

/// The filters to send for a query.
pub struct Filters {
    pub arguments: Arguments,
    /// Whether they express every condition, so that the application returns no other rows.
    pub has_every_condition: bool,
}

impl Query {
    /// Checks the filters `given` at `path`, and adds those that the query implies.
    ///
    /// An equality goes to a filter that tests the same. A filter's default is lifted from a field
    /// that the query asks about, or "state is closed" would search only the open records.
    /// Only the open `parameters` can be given. The other `declared` ones keep their defaults.
    pub fn filters(
        &self,
        (parameters, declared): (&[&Parameter], &[Parameter]),
        mut given: Map<String, Value>,
        path: &str,
        fields: &Fields<'_>,
    ) -> Result<Filters, Refusal> {
        let open = Vec::from_iter(parameters.iter().map(|it| it.input.name.as_str()));
        refuse_unknown_keys(&given, &open, path)?;
        let is_open = |it: &Parameter| open.contains(&it.input.name.as_str());
        let sent = declared.iter().filter(|it| is_open(it) || it.input.default.is_some());
        let mut has_every_condition = true;
        for condition in &self.conditions {
            parameters.iter().try_for_each(|it| condition.require_choices_of(it))?;
            let mut free = parameters.iter().filter(|it| !given.contains_key(&it.input.name));
            let filter = free.find_map(|it| condition.as_filter(it));
            let filter = filter.filter(|_| fields.is_uncut(condition.field()));
            has_every_condition &= filter.is_some();
            given.extend(filter);
        }
        let asked: Vec<_> =
            self.conditions.iter().map(Condition::field).chain(self.group_by.as_deref()).collect();
        for parameter in sent.clone() {
            let name = &parameter.input.name;
            // A flag such as `mine` tests nothing while it is false.
            let tests = |default: &Value| *default != false || parameter.equals.is_some();
            let narrows = (parameter.checked || parameter.any.is_some())
                && parameter.input.default.as_ref().is_some_and(tests)
                && parameter.covers.iter().any(|field| asked.contains(&field.as_str()));
            if narrows && !is_open(parameter) {
                let message = "A filter that cannot be set narrows the field asked about.";
                return Err(Refusal::new(Code::InvalidValue, message));
            }
            if narrows && !given.contains_key(name) {
                let problem = "has a default that narrows the field asked about. Give it too.";
                let any = parameter.any.clone();
                let any = any.ok_or_else(|| Refusal::about(Code::MissingInput, name, problem))?;
                given.insert(name.clone(), any);
            }
        }
        let arguments = Arguments::check(sent.map(|it| &it.input), &given, path)?;
        Ok(Filters { arguments, has_every_condition })
    }
}

impl Condition {
    /// The values under which `parameter` would ask what this condition asks. A rule on a filter or
    /// a search is applied to each, so that `where` is no way around it.
    pub fn as_values_of(&self, parameter: &Parameter) -> Vec<Value> {
        if !parameter.covers.iter().any(|field| field == self.field()) {
            return Vec::new();
        }
        let mut values: Vec<_> = self.operands.iter().map(|it| it.given.clone()).collect();
        if self.is_of_a_part() {
            let lower_case =
                values.iter().filter_map(|it| Some(it.as_str()?.to_lowercase().into()));
            values.extend(lower_case.collect::<Vec<Value>>());
        }
        let possible = match &parameter.input.kind {
            Kind::Choice(choices) => choices.iter().map(|it| it.as_str().into()).collect(),
            Kind::Boolean if parameter.equals.is_some() => vec![true.into(), false.into()],
            _ => Vec::new(),
        };
        let is_met = |it: &Value| self.holds(&Shown::new(it.clone(), "text")) == Ok(true);
        values.extend(
            possible.into_iter().filter(|it| is_met(it) && parameter.any.as_ref() != Some(it)),
        );
        if values.is_empty() {
            values.push(Value::Null);
        }
        let is_list = matches!(parameter.input.kind, Kind::List(_));
        let typed = values.into_iter().map(|value| {
            let value = if is_list { vec![value].into() } else { value };
            checked(parameter, &value).unwrap_or(value)
        });
        typed.collect()
    }

    /// Refuses a value that is not among the choices that `parameter` declares for the field.
    fn require_choices_of(&self, parameter: &Parameter) -> Result<(), Refusal> {
        let Kind::Choice(choices) = &parameter.input.kind else { return Ok(()) };
        let choices =
            choices.iter().filter(|it| parameter.any.as_ref().is_none_or(|any| any != *it));
        let choices: Vec<_> = choices.collect();
        let is_of_it = matches!(self.op, Operator::Eq | Operator::Ne | Operator::In)
            && parameter.equals.as_deref() == Some(self.field());
        let is_one = |it: &Operand| choices.contains(&&it.text);
        if !is_of_it || self.operands.iter().all(is_one) {
            return Ok(());
        }
        let problem = "must be compared with one of the choices in the data.";
        Err(Refusal::about(Code::InvalidValue, self.field(), problem).with("choices", choices))
    }

    /// The argument with which `parameter` finds the very rows that meet this condition.
    fn as_filter(&self, parameter: &Parameter) -> Option<(String, Value)> {
        let is_same = self.op == Operator::Eq && parameter.equals.as_deref() == Some(self.field());
        let operand = self.operands.first().filter(|_| is_same)?;
        let value = checked(parameter, &operand.given)?;
        (parameter.any.as_ref() != Some(&value)).then(|| (parameter.input.name.clone(), value))
    }
}

/// `value` in the type of `parameter`, if it fits.
fn checked(parameter: &Parameter, value: &Value) -> Option<Value> {
    let input = &parameter.input;
    let given = Map::from_iter([(input.name.clone(), value.clone())]);
    Arguments::check([input], &given, "").ok()?.get(&input.name).cloned()
}
