//! From a policy's traits to the contract's exports. Public only because the macro expands to it.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use crate::bindings::{self, manifest, types};
use crate::hook::{Event, Opinion};
use crate::{
    AgentHook, Approval, BadSetting, Call, CallCheck, Entity, Pinned, Policy, Process, Refusal,
    Requirement, Reserved, ReservedNames, RowFilter, Rule, Runnability, Subject, Treatment,
    Verdict, Whitelist,
};

/// Makes a type the policy of this crate: `export!(Mine: Runnability, CallCheck);`.
///
/// List each decision that it implements. Leaving one out would leave its rules unenforced, so
/// that does not compile:
///
/// ```compile_fail,E0080
/// # use countersign_sdk::*;
/// # #[derive(Default)]
/// # struct Mine;
/// # impl Policy for Mine { const NAME: &str = "mine"; const VERSION: &str = "1"; const RULES: &[Rule] = &[]; }
/// impl CallCheck for Mine {
///     fn check(&self, _: &Subject, _: &Call) -> Result<(), Refusal> { Ok(()) }
/// }
/// impl Runnability for Mine {
///     fn process(&self, _: &Subject, _: &Process) -> Verdict { Verdict::Allow }
/// }
/// export!(Mine: CallCheck);
/// ```
#[macro_export]
macro_rules! export {
    ($policy:ty: $($decision:ident),+ $(,)?) => {
        const _: () = {
            #[allow(unused_imports)]
            use $crate::export::{Lacks as _, Probe};

            let implemented = Probe::<$policy>::Runnability as usize
                + Probe::<$policy>::ReservedNames as usize
                + Probe::<$policy>::Whitelist as usize
                + Probe::<$policy>::CallCheck as usize
                + Probe::<$policy>::RowFilter as usize
                + Probe::<$policy>::Approval as usize
                + Probe::<$policy>::AgentHook as usize;
            assert!(
                $(Probe::<$policy>::$decision &&)+ implemented == [$(stringify!($decision)),+].len(),
                "`export!` must list exactly the decisions that the policy implements",
            );

            // A native linker rejects the contract's symbol names.
            #[cfg(target_arch = "wasm32")]
            const _: () = {
                type Exports = $crate::export::Exports<$policy, { Probe::<$policy>::Runnability }>;
                $crate::export!(@world policy Exports);
                $($crate::export!(@$decision Exports);)+
            };
        };
    };
    (@Runnability $exports:ident) => { $crate::export!(@world runnability $exports); };
    (@ReservedNames $exports:ident) => { $crate::export!(@world reserved_names $exports); };
    (@Whitelist $exports:ident) => { $crate::export!(@world whitelist $exports); };
    (@CallCheck $exports:ident) => { $crate::export!(@world call_check $exports); };
    (@RowFilter $exports:ident) => { $crate::export!(@world row_filter $exports); };
    (@Approval $exports:ident) => { $crate::export!(@world approval $exports); };
    (@AgentHook $exports:ident) => { $crate::export!(@world agent_hook $exports); };
    (@world $world:ident $exports:ident) => {
        $crate::bindings::$world::export!($exports with_types_in $crate::bindings::$world);
    };
}

const UNKNOWN_KIND: Rule =
    Rule::new("unknown-kind", "The policy was built before this kind of item existed.");

/// Implements the generated traits for a policy. One that judges items has [`UNKNOWN_KIND`] among its rules.
pub struct Exports<P, const JUDGES_ITEMS: bool>(PhantomData<P>);

impl<P: Policy, const JUDGES_ITEMS: bool> manifest::Guest for Exports<P, JUDGES_ITEMS> {
    fn describe() -> manifest::Description {
        let rules = P::RULES.iter().chain(JUDGES_ITEMS.then_some(&UNKNOWN_KIND));
        manifest::Description {
            name: P::NAME.into(),
            version: P::VERSION.into(),
            rules: rules
                .map(|rule| manifest::Rule { id: rule.id.into(), reason: rule.reason.into() })
                .collect(),
            settings_schema: P::SETTINGS_SCHEMA.into(),
        }
    }

    fn check_settings() -> Result<(), BadSetting> {
        P::default().check_settings()
    }
}

impl<P: Runnability> bindings::runnability::Guest for Exports<P, true> {
    fn decide(subject: Subject, items: Vec<types::Item>) -> Vec<types::Verdict> {
        // The instance is thrown away whole.
        let (policy, items) = (P::default(), ManuallyDrop::new(items));
        let verdicts = items.iter().map(|item| match item {
            types::Item::Process(process) => policy.process(&subject, process),
            types::Item::Tool(tool) => policy.tool(&subject, tool),
            types::Item::Other(item) => match item.kind.as_str() {
                "resource" => policy.resource(&subject, &item.name),
                "skill" => policy.skill(&subject, &item.name),
                _ => Verdict::Hide(UNKNOWN_KIND),
            },
        });
        verdicts
            .map(|verdict| match verdict {
                Verdict::Allow => types::Verdict::Allow,
                Verdict::Hide(rule) => types::Verdict::Hide(rule.id.into()),
                Verdict::Refuse(refusal) => types::Verdict::Refuse(refusal),
            })
            .collect()
    }
}

impl<P: ReservedNames, const J: bool> bindings::reserved_names::Guest for Exports<P, J> {
    fn decide(subject: Subject, processes: Vec<Process>) -> Vec<Reserved> {
        let (policy, processes) = (P::default(), ManuallyDrop::new(processes));
        processes.iter().map(|process| policy.reserved(&subject, process)).collect()
    }
}

impl<P: Whitelist, const J: bool> bindings::whitelist::Guest for Exports<P, J> {
    fn decide(subject: Subject, entity: Entity) -> Vec<types::Kept> {
        let policy = P::default();
        let kept = entity.fields.iter().filter_map(|field| {
            let (treatment, number) = match policy.treatment(&subject, &entity, field)? {
                Treatment::Show => ("show", 0),
                Treatment::Cut(characters) => ("cut", characters),
                Treatment::Last(characters) => ("last", characters),
                Treatment::Email => ("email", 0),
                Treatment::Set => ("set", 0),
            };
            Some(types::Kept { field: field.name.clone(), treatment: treatment.into(), number })
        });
        kept.collect()
    }
}

impl<P: CallCheck, const J: bool> bindings::call_check::Guest for Exports<P, J> {
    fn decide(subject: Subject, call: Call) -> Result<(), Refusal> {
        P::default().check(&subject, &call)
    }
}

impl<P: RowFilter, const J: bool> bindings::row_filter::Guest for Exports<P, J> {
    fn decide(subject: Subject, entity: String, rows: Vec<Pinned>) -> Option<Vec<Option<String>>> {
        let (policy, rows) = (P::default(), ManuallyDrop::new(rows));
        let rule = |row| policy.hides(&subject, &entity, row).map(|rule| rule.id.into());
        policy.filters(&subject, &entity).then(|| rows.iter().map(rule).collect())
    }
}

impl<P: Approval, const J: bool> bindings::approval::Guest for Exports<P, J> {
    fn decide(subject: Subject, call: Call) -> Vec<Requirement> {
        P::default().requirements(&subject, &call)
    }
}

impl<P: AgentHook, const J: bool> bindings::agent_hook::Guest for Exports<P, J> {
    fn decide(event: Event) -> Opinion {
        P::default().opinion(&event)
    }
}

/// Tells at compile time which decisions `P` implements: an inherent constant, where its bound
/// holds, shadows the one from [`Lacks`].
pub struct Probe<P>(PhantomData<P>);

macro_rules! probes {
    ($($decision:ident),+) => {
        #[allow(non_upper_case_globals)]
        pub trait Lacks {
            $(const $decision: bool = false;)+
        }

        impl<P> Lacks for Probe<P> {}

        $(#[allow(non_upper_case_globals)]
        impl<P: $decision> Probe<P> {
            pub const $decision: bool = true;
        })+
    };
}

probes!(Runnability, ReservedNames, Whitelist, CallCheck, RowFilter, Approval, AgentHook);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::manifest::Guest as _;
    use crate::bindings::runnability::Guest as _;
    use crate::testing::Facts;

    #[derive(Default)]
    struct Lenient;

    impl Policy for Lenient {
        const NAME: &str = "lenient";
        const VERSION: &str = "1";
        const RULES: &[Rule] = &[];
    }

    impl Runnability for Lenient {
        fn process(&self, _: &Subject, _: &Process) -> Verdict {
            Verdict::Allow
        }
    }

    #[test]
    fn an_item_of_an_unknown_kind_is_hidden_under_a_declared_rule() {
        let items = ["resource", "skill", "report"].map(|kind| {
            types::Item::Other(types::Named { kind: kind.into(), name: "handbook".into() })
        });
        let verdicts = Exports::<Lenient, true>::decide(Facts::default().install(), items.into());
        let hidden = types::Verdict::Hide("unknown-kind".into());
        assert_eq!(verdicts, [types::Verdict::Allow, types::Verdict::Allow, hidden]);
        assert_eq!(Exports::<Lenient, true>::describe().rules[0].id, "unknown-kind");
    }
}
