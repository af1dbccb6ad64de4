//! A list that is handed over as one block must arrive as it does through Wasmtime's own calls.

use countersign_core::action::ActionKind;
use countersign_core::catalog::{Input, Kind, Screen};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;

use super::*;

const ECHO: &[u8] = include_bytes!("../../fixtures/echo-policy/policy.wasm");

/// The echo as it was built, and the same with its mark misspelt.
static ECHOES: LazyLock<[PolicySet; 2]> = LazyLock::new(|| {
    let mark = b"countersign-blocks";
    let mut unmarked = ECHO.to_vec();
    unmarked[ECHO.windows(mark.len()).position(|it| it == mark).unwrap()] = b'k';
    [alone(ECHO.into()), alone(unmarked.into())]
});

fn text() -> impl Strategy<Value = String> {
    "[a-zé日]{0,6}"
}

fn screen() -> impl Strategy<Value = Screen> {
    let input = (text(), any::<[bool; 2]>()).prop_map(|(name, [required, has_default])| {
        let mut input = Input::new(name, Kind::TEXT);
        (input.required, input.default) = (required, has_default.then(|| json!("")));
        input
    });
    (text(), vec(text(), 0..3), vec(input, 0..3)).prop_map(|(name, components, inputs)| {
        let mut screen = Screen::form(name, inputs);
        screen.components = components;
        screen
    })
}

prop_compose! {
    fn process()(
        [name, data_access] in [text(), text()],
        [entity, creates, builtin, owner, permission] in [(); 5].map(|()| option::of(text())),
        [hidden, reachable] in any::<[bool; 2]>(),
        denied_channels in vec(text(), 0..3),
        screens in vec(screen(), 0..3),
    ) -> Process {
        let mut it = Process::new(name, "");
        (it.entity, it.creates, it.builtin, it.owner) = (entity, creates, builtin, owner);
        (it.permission, it.data_access, it.hidden) = (permission, data_access, hidden);
        (it.reachable, it.denied_channels, it.screens) = (reachable, denied_channels, screens);
        it
    }
}

proptest! {
    #[test]
    fn a_block_reads_as_the_canonical_layout_does(processes in vec(process(), 0..4)) {
        let items = Vec::from_iter(processes.iter().flat_map(|it| {
            let (name, entity) = (&it.name, it.entity.as_deref());
            [Item::Process(it), Item::Tool { name, action: ActionKind::Read, entity }]
        }));
        let [block, calls] = ECHOES.each_ref().map(|it| it.runnability(&anyone(), &items));
        prop_assert_eq!(block.answer.unwrap(), calls.answer.unwrap());
        // Less fuel shows that the first really was spared its allocator.
        prop_assert!(items.is_empty() || block.runs[0].fuel < calls.runs[0].fuel);
    }
}
