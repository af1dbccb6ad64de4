//! The types that keep the README's promises cannot be made, or copied, by other code.
//!
//! Each case is compiled against the libraries that this binary was linked with. It must fail with
//! one particular error, so that a misspelt path cannot pass for a refusal.

use std::path::{Path, PathBuf};
use std::process::Command;

use rstest::rstest;

const IMPORTS: &str = "
    use countersign_core::record::{Listing, Record};
    use countersign_core::redact::Redactor;
    use countersign_core::result::ToolResult;
    use countersign_core::view::{Projected, View};
    use countersign_engine::connector::{Application, Caller};
    use countersign_engine::consent::{Approved, Consent};
    use countersign_store::Claim;";

#[rstest]
#[case::consent_by_its_fields("fn f(it: Consent) -> Consent { Consent { ..it } }", "E0451")]
#[case::consent_by_its_constructor("fn f() { let _ = Consent::new; }", "E0624")]
#[case::consent_by_default("fn f() -> Consent { Default::default() }", "E0277")]
#[case::consent_by_copying("fn f(it: &Consent) -> Consent { Clone::clone(it) }", "E0277")]
#[case::claim_by_its_fields("fn f(it: Claim) -> Claim { Claim { ..it } }", "E0451")]
#[case::claim_by_copying("fn f(it: &Claim) -> Claim { Clone::clone(it) }", "E0277")]
#[case::approved_by_its_fields("fn f(it: Approved) -> Approved { Approved { ..it } }", "E0451")]
#[case::approved_by_its_constructor("fn f() { let _ = Consent::approve; }", "E0624")]
#[case::approved_by_default("fn f() -> Approved { Default::default() }", "E0277")]
#[case::approved_by_copying("fn f(it: &Approved) -> Approved { Clone::clone(it) }", "E0277")]
#[case::approved_used_twice(
    "fn f(a: &dyn Application, c: &Caller, it: Approved) { a.execute(c, it); a.execute(c, it); }",
    "E0382"
)]
#[case::a_write_without_approved(
    "fn f(a: &dyn Application, c: &Caller) { a.execute(c); }",
    "E0061"
)]
#[case::projected_by_its_field(
    "fn f(it: &Record) -> Projected { Projected(it.get(\"x\").clone()) }",
    "E0423"
)]
#[case::projected_by_conversion(
    "fn f(it: &Record) -> Projected { it.get(\"x\").clone().into() }",
    "E0277"
)]
#[case::a_record_as_a_result(
    "fn f(it: Record, r: &Redactor) { ToolResult::record(\"t\", it, r); }",
    "E0308"
)]
#[case::records_as_rows(
    "fn f(it: Listing, page: &mut countersign_core::result::Page) { page.rows = Some(it.rows); }",
    "E0308"
)]
fn what_would_break_a_promise_does_not_compile(#[case] source: &str, #[case] error: &str) {
    assert_eq!(errors_of(source), [error]);
}

#[test]
fn the_intended_use_compiles() {
    let source = "
        fn send(a: &dyn Application, c: &Caller, it: Approved) { a.execute(c, it); }
        fn show(view: &View<'_>, it: &Record, r: &Redactor) -> ToolResult {
            ToolResult::record(\"t\", view.row(it, &[], r, &|_| String::new()), r)
        }";
    assert_eq!(errors_of(source), [""; 0]);
}

/// The code of each error that the compiler finds in `source`.
fn errors_of(source: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("case.rs");
    std::fs::write(&file, [IMPORTS, source].concat()).unwrap();
    let this_binary = std::env::current_exe().unwrap();
    let libraries = this_binary.parent().unwrap();

    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"]);
    rustc.arg("--out-dir").arg(folder.path()).arg("-L").arg(libraries);
    for name in ["countersign_core", "countersign_engine", "countersign_store"] {
        rustc.arg(format!("--extern={name}={}", newest(libraries, name).display()));
    }
    let output = String::from_utf8(rustc.arg(file).output().unwrap().stderr).unwrap();
    let messages = output.lines().map(|it| serde_json::from_str::<serde_json::Value>(it).unwrap());
    let errors = messages.filter(|it| it["level"] == "error" && it["spans"][0].is_object());
    errors.map(|it| it["code"]["code"].as_str().unwrap_or("uncoded").to_owned()).collect()
}

/// The library `name` as it was last built before this binary.
fn newest(libraries: &Path, name: &str) -> PathBuf {
    let built = |path: &PathBuf| path.metadata().unwrap().modified().unwrap();
    let linked = built(&std::env::current_exe().unwrap());
    let is_library = |path: &PathBuf| {
        let file = path.file_name().unwrap().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib") && built(path) <= linked
    };
    let files = libraries.read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.filter(is_library).max_by_key(built).unwrap()
}
