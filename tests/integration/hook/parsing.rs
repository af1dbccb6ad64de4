//! What a policy is told of a shell line.

use countersign_core::hook::{PartKind, RedirectKind};
use countersign_sandbox::shell::parse;

use super::*;

#[rstest]
#[case("a 1 && b | c; d & e", &["a 1", "b", "c", "d", "e"])]
#[case(r#"a "b; c" 'd'\ e"#, &["a b; c d e"])]
#[case("a $(b `c`) <(d)", &["c", "b $(c)", "d", "a $(b `c`) /dev/fd/"])]
#[case("X=1 a ~/$Y", &["a ~/$Y"])]
#[case("a -{b,c}{1,2} '{d,e}'", &["a -b1 -b2 -c1 -c2 {d,e}"])]
#[case(r"a $'\x41\101\u00e9\t'", &["a AAé\t"])]
#[case("while a; do if b; then c; else d; fi; done", &["a", "b", "c", "d"])]
#[case("", &[])]
fn a_line_is_its_simple_commands(#[case] line: &str, #[case] commands: &[&str]) {
    let script = parse(line);
    assert!(script.complete);
    assert_eq!(Vec::from_iter(script.commands.iter().map(ToString::to_string)), commands);
}

#[test]
fn what_cannot_be_known_is_marked() {
    use PartKind::{Home, Number, Output, Text, Unknown, Variable};
    let script = parse(r#"a ~ "$b" $(c) $((1)) "$@" ${d:-e} 2>&1 >f"#);
    let command = script.commands.last().unwrap();
    let parts: Vec<_> = command.words.iter().flatten().map(|it| (it.kind, it.quoted)).collect();
    let kinds = [Text, Home, Variable, Output, Number, Unknown, Unknown];
    let quoted = [false, true, true, false, false, false, false];
    assert_eq!(parts, Vec::from_iter(kinds.into_iter().zip(quoted)));
    assert_eq!(Vec::from_iter(command.redirects.iter().map(|it| it.kind)), [RedirectKind::Write]);
}

/// Quoted closers hide the depth from anything but a parser.
#[rstest]
#[case::subshells("( ", " )", 10_000)]
#[case::substitutions("$(", ")", 10_000)]
#[case::disguised_groups("{ : '}'; ", "; }", 10_000)]
#[case::disguised_substitutions("$(: ')'; ", ")", 4000)]
#[case::branches("if a; then ", "; fi", 10_000)]
#[case::split_keywords("i\\\nf a; then ", "; fi", 10_000)]
#[case::beyond_the_bound("if a; then ", "; fi", 20_000)]
fn no_depth_overflows_the_stack_or_hides_a_command(
    #[case] open: &str,
    #[case] close: &str,
    #[case] depth: usize,
) {
    let line = format!("{}git clean -f{}", open.repeat(depth), close.repeat(depth));
    let user = User::new();
    user.write(CONFIG, "deadline_ms = 3000");
    user.shell("codex", &line).is("deny", "");
}

#[test]
fn brackets_in_a_quoted_document_are_not_depth() {
    let text = "s=s.replace(\"foo(\",\"bar(\")\n".repeat(100);
    assert!(parse(&format!("python3 - <<'END'\n{text}END")).complete);
    let deep = format!("{}a{}", "{ ".repeat(65), "; }".repeat(65));
    assert!(!parse(&format!("cat <<'END'\ntext\nEND\n{deep}")).complete);
}

#[test]
fn depth_in_what_only_looks_like_a_document_overflows_nothing() {
    let deep = format!("{}git clean -f{}", "{ ".repeat(10_000), "; }".repeat(10_000));
    let user = User::new();
    user.write(CONFIG, "deadline_ms = 3000");
    user.shell("codex", &format!("# <<'END'\n{deep}\nEND")).is("deny", "");
}

#[test]
fn a_panic_in_the_parser_leaves_the_script_incomplete() {
    assert!(!parse("ls ~99999999999999999999999").complete);
}
