//! The part of a process's opening screen that the assistant may fill in.

use serde_json::{Map, Value};

use crate::arguments::{Arguments, refuse_unknown_keys};
use crate::card::assignments;
use crate::catalog::{FieldRef, Input, Kind, Process};
use crate::free_form::has_named_secret;
use crate::policy::Reserved;
use crate::redact::Redactor;
use crate::refusal::{Code, Refusal};

/// A process's inputs, except those that are reserved, cannot be shown on a card, or set a field
/// that the person cannot see. An input that a policy reserves still has its default sent.
#[derive(Clone, Debug)]
pub struct Form {
    inputs: Vec<Input>,
    /// The same, with each reserved input that has a default.
    sent: Vec<Input>,
    reserved: Reserved,
    /// Passwords and the like.
    unshowable: Vec<String>,
}

impl Form {
    /// The form of `process`, given the names that policies reserve and a test of whether a field
    /// is shown unmasked. It is refused if the process needs something that was taken out.
    pub fn new(
        process: &Process,
        mut reserved: Reserved,
        is_clear: &dyn Fn(&FieldRef) -> bool,
    ) -> Result<Self, Refusal> {
        let is_disguised = |input: &&Input| input.sent_as.iter().any(|key| reserved.holds(key));
        let disguised: Vec<_> = process.inputs().iter().filter(is_disguised).collect();
        reserved.names.extend(disguised.into_iter().map(|input| input.name.clone()));
        reserved.names.extend(process.backend_inputs.iter().chain(&process.control_names).cloned());
        let mut form =
            Self { inputs: Vec::new(), sent: Vec::new(), reserved, unshowable: Vec::new() };
        let refuse = |cause| not_runnable(process, cause);
        // Refuse up front if a later screen could never be completed.
        for later in process.screens.iter().skip(1) {
            form.sendable(process, &later.inputs, is_clear).map_err(refuse)?;
            if process.durable && later.inputs.iter().any(Input::must_be_given) {
                return Err(refuse("it runs as a job, and a later screen needs a value"));
            }
        }
        form.unshowable.clear();
        form.sent = form.sendable(process, process.inputs(), is_clear).map_err(refuse)?;
        form.inputs = form.sent.clone();
        drop_reserved(&mut form.inputs, &form.reserved);
        Ok(form)
    }

    /// The inputs that the assistant may set.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The inputs that a request may carry: those that can be set, and those fixed at a default.
    pub fn sent(&self) -> &[Input] {
        &self.sent
    }

    /// The names and patterns that the assistant may not set.
    pub fn cannot_be_set(&self) -> Vec<&str> {
        let all = self.reserved.names.iter().chain(&self.unshowable).chain(&self.reserved.patterns);
        all.map(String::as_str).collect()
    }

    /// Validates `given`. A card can show each returned input exactly as it will be sent.
    pub fn fill(
        &self,
        given: &Map<String, Value>,
        redactor: &Redactor,
    ) -> Result<Arguments, Refusal> {
        self.refuse_closed_names(given, "inputs")?;
        let known = Vec::from_iter(self.inputs.iter().map(|input| input.name.as_str()));
        refuse_unknown_keys(given, &known, "inputs")?;
        let inputs = Arguments::check(&self.sent, given, "inputs")?;
        let free_form = assignments(&self.sent, inputs.as_map());
        let mut free_form = free_form.iter().filter(|it| it.input.kind.has_json());
        if let Some(it) = free_form.find(|it| has_named_secret(it.value)) {
            return Err(holds_a_secret(&format!("inputs.{}", it.input.name)));
        }
        refuse_secrets(&inputs, "inputs", redactor).map(|()| inputs)
    }

    /// Validates again what [`Form::fill`] returned. A reserved input may hold only its default.
    pub fn refill(
        &self,
        filled: &Map<String, Value>,
        redactor: &Redactor,
    ) -> Result<Arguments, Refusal> {
        let mut given = filled.clone();
        self.drop_fixed(&self.sent, &mut given);
        self.fill(&given, redactor)
    }

    fn drop_fixed(&self, inputs: &[Input], values: &mut Map<String, Value>) {
        for input in inputs {
            if self.reserved.holds(&input.name) {
                let fixed = Arguments::check([input], &Map::new(), "");
                if fixed.is_ok_and(|it| it.get(&input.name) == values.get(&input.name)) {
                    values.shift_remove(&input.name);
                }
            } else if let Some(value) = values.get_mut(&input.name) {
                self.drop_fixed_in(&input.kind, value);
            }
        }
    }

    fn drop_fixed_in(&self, kind: &Kind, value: &mut Value) {
        match (kind, value) {
            (Kind::Object(members), Value::Object(values)) => self.drop_fixed(members, values),
            (Kind::List(item), Value::Array(items)) => {
                items.iter_mut().for_each(|it| self.drop_fixed_in(item, it));
            }
            _ => {}
        }
    }

    /// No policy may take a default out of a request, since that request could not be sent before.
    /// So an input with a default is kept, or else the process cannot run.
    fn sendable(
        &mut self,
        process: &Process,
        inputs: &[Input],
        is_clear: &dyn Fn(&FieldRef) -> bool,
    ) -> Result<Vec<Input>, &'static str> {
        let names = process.backend_inputs.iter().chain(&process.control_names).cloned();
        let internal = Reserved { names: names.collect(), ..Reserved::default() };
        let mut kept = Vec::new();
        for input in inputs {
            let is_fixed = input.default.is_some()
                && !internal.holds(&input.name)
                && !matches!(input.kind, Kind::Password | Kind::Other(_));
            let needed = is_fixed || input.must_be_given();
            let (kind, needed) = if self.reserved.holds(&input.name) && !is_fixed {
                (Err("a required field has a reserved name"), needed)
            } else if !input.sets.iter().chain(&input.touches).all(is_clear) {
                (Err("it sets a field that the assistant is not shown"), needed || input.required)
            } else {
                (self.sendable_kind(process, &input.name, &input.kind, is_clear), needed)
            };
            match kind {
                Ok(kind) => kept.push(Input { kind, ..input.clone() }),
                Err(cause) if needed => return Err(cause),
                Err(_) => {}
            }
        }
        Ok(kept)
    }

    fn sendable_kind(
        &mut self,
        process: &Process,
        name: &str,
        kind: &Kind,
        is_clear: &dyn Fn(&FieldRef) -> bool,
    ) -> Result<Kind, &'static str> {
        match kind {
            Kind::Object(members) => self.sendable(process, members, is_clear).map(Kind::Object),
            Kind::List(item) => {
                Ok(Kind::List(self.sendable_kind(process, name, item, is_clear)?.into()))
            }
            Kind::Password | Kind::Other(_) => {
                self.unshowable.push(name.to_owned());
                Err("it needs a password, a file or something else that no card can show")
            }
            _ => Ok(kind.clone()),
        }
    }

    /// Refuses any reserved or unshowable name in `given`, with the reason.
    pub fn refuse_closed_names(
        &self,
        given: &Map<String, Value>,
        path: &str,
    ) -> Result<(), Refusal> {
        for (key, value) in given {
            let path = format!("{path}.{key}");
            // Many servers read `user.role` and `user[role]` as nested keys.
            if [key.as_str()]
                .into_iter()
                .chain(key.split(['.', '[', ']', '/']))
                .any(|name| !name.is_empty() && self.reserved.holds(name.trim()))
            {
                let problem =
                    "is one of the process's internal names, and cannot be set. Leave it out.";
                return Err(Refusal::about(Code::ReservedName, &path, problem));
            }
            if self.unshowable.contains(key) {
                let problem =
                    "cannot be shown on a card, so only the person can set it. Leave it out.";
                return Err(Refusal::about(Code::CannotBeShown, &path, problem));
            }
            self.refuse_closed_names_in(value, &path)?;
        }
        Ok(())
    }

    fn refuse_closed_names_in(&self, value: &Value, path: &str) -> Result<(), Refusal> {
        match value {
            Value::Object(members) => self.refuse_closed_names(members, path),
            Value::Array(items) => (items.iter().enumerate())
                .try_for_each(|(at, it)| self.refuse_closed_names_in(it, &format!("{path}.{at}"))),
            _ => Ok(()),
        }
    }
}

fn drop_reserved(inputs: &mut Vec<Input>, reserved: &Reserved) {
    inputs.retain(|input| !reserved.holds(&input.name));
    for input in inputs {
        let mut kind = &mut input.kind;
        while let Kind::List(item) = kind {
            kind = item;
        }
        if let Kind::Object(members) = kind {
            drop_reserved(members, reserved);
        }
    }
}

/// Refuses `values`, found at `path`, if redaction would make the card differ from the request.
pub fn refuse_secrets(values: &Arguments, path: &str, redactor: &Redactor) -> Result<(), Refusal> {
    let secret = redactor.first_secret(values.as_map());
    secret.map_or(Ok(()), |key| Err(holds_a_secret(&format!("{path}.{key}"))))
}

fn holds_a_secret(path: &str) -> Refusal {
    let problem = "holds what looks like a secret, which a card cannot show. Leave the secret out.";
    Refusal::about(Code::CannotBeShown, path, problem)
}

/// Builds the refusal for a process that the assistant cannot run, with a link for the person.
pub fn not_runnable(process: &Process, cause: &'static str) -> Refusal {
    let message = format!(
        "The assistant cannot run this process, because {cause}. The person can do it in the application."
    );
    Refusal::new(Code::NotRunnable, message).with("url", &process.url)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::catalog::Screen;

    fn form(inputs: Vec<Input>) -> Result<Form, Refusal> {
        let mut process = Process::new("edit", "Edit");
        process.screens = vec![Screen::form("form", inputs)];
        form_of(process)
    }

    fn form_of(mut process: Process) -> Result<Form, Refusal> {
        process.backend_inputs = vec!["recordIds".into()];
        let reserved = Reserved { patterns: ["source*".into()].into(), ..Reserved::default() };
        Form::new(&process, reserved, &|field| field.field != "salary")
    }

    fn salary() -> Input {
        let sets = Some(FieldRef { entity: "person".into(), field: "salary".into() });
        Input { sets, ..Input::new("pay", Kind::DECIMAL) }
    }

    #[rstest]
    #[case(json!({"SOURCETABLE": "x"}), Code::ReservedName)]
    #[case(json!({"recordIds": "1"}), Code::ReservedName)]
    #[case(json!({"options": {"sourceTable": "x"}}), Code::ReservedName)]
    #[case(json!({"pin": "1"}), Code::CannotBeShown)]
    #[case(json!({"note": "see held-secret"}), Code::CannotBeShown)]
    #[case(json!({"pay": 1}), Code::UnknownKey)]
    fn closed_inputs_are_refused_and_the_rest_still_set(#[case] given: Value, #[case] code: Code) {
        let source =
            Input { default: Some(json!("orders")), ..Input::new("sourceTable", Kind::TEXT) };
        let options = Input::new("options", Kind::Object(vec![source.clone()]));
        let (pin, note) = (Input::new("pin", Kind::Password), Input::new("note", Kind::TEXT));
        let form = form(vec![source.required(), options, pin, note, salary()]).unwrap();
        let fill = |given: Value| {
            form.fill(given.as_object().unwrap(), &Redactor::holding(["held-secret"]).unwrap())
        };

        assert_eq!(fill(given).unwrap_err().code, code);
        let rest = json!({"options": {}, "note": "hello"});
        let mut sent = fill(rest).unwrap().as_map().clone();
        let fixed = json!({"sourceTable": "orders"});
        assert_eq!(
            json!(sent),
            json!({"sourceTable": "orders", "options": fixed, "note": "hello"})
        );
        assert_eq!(*form.refill(&sent, &Redactor::default()).unwrap().as_map(), sent);
        sent["sourceTable"] = "people".into();
        assert_eq!(form.refill(&sent, &Redactor::default()).unwrap_err().code, Code::ReservedName);
        assert_eq!(form.cannot_be_set(), ["recordIds", "pin", "source*"]);
    }

    #[rstest]
    #[case(Input::new("sourceTable", Kind::TEXT))]
    #[case(Input::new("pin", Kind::Password))]
    #[case(Input::new("to", Kind::Object(vec![Input::new("source", Kind::TEXT).required()])))]
    #[case(salary())]
    fn a_process_that_needs_a_closed_input_cannot_run(#[case] input: Input) {
        assert!(form(vec![input.clone()]).is_ok());
        let mut process = Process::new("edit", "Edit");
        let later = Screen::form("later", vec![input.clone().required()]);
        process.screens = vec![Screen::form("first", Vec::new()), later];
        assert_eq!(form_of(process).unwrap_err().code, Code::NotRunnable);
        assert_eq!(form(vec![input.required()]).unwrap_err().code, Code::NotRunnable);
    }
}
