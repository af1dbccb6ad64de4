//! What a policy learns of the application, and of the person's account there.

use countersign_core::catalog::Catalog;
use countersign_core::policy::PinnedFields;
use countersign_policy::verdicts::CacheScope;
use rstest::rstest;

use super::*;
use crate::policies::in_repository;

fn asking(application: Option<&str>, account: Option<&str>) -> Subject {
    Subject {
        application: application.map(Into::into),
        account: account.map(Into::into),
        ..anyone()
    }
}

/// The message of the echo policy, unless it allows.
fn echoed(subject: &Subject) -> Option<String> {
    static ECHO: LazyLock<PolicySet> = LazyLock::new(|| {
        alone(
            std::fs::read(in_repository("tests/fixtures/echo-policy/policy.wasm")).unwrap().into(),
        )
    });
    match ECHO.runnability(subject, &[Item::Skill("pay")]).answer.unwrap().remove(0) {
        Verdict::Allow => None,
        Verdict::Refuse(_, message) => Some(message.plain().into()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_policy_can_refuse_by_the_applications_name() {
    assert_eq!(echoed(&asking(Some("wiki"), None)), None);
    assert!(echoed(&asking(Some("shop"), None)).unwrap().starts_with(r#"Some("shop") "#));
    assert!(echoed(&asking(None, None)).unwrap().starts_with("None "));
}

#[rstest]
#[case(None, r#"person: "7""#)]
#[case(Some("42"), r#"person: "42""#)]
fn a_policy_is_given_the_account_and_else_the_id(
    #[case] account: Option<&str>,
    #[case] given: &str,
) {
    let message = echoed(&asking(Some("shop"), account)).unwrap();
    assert!(message.contains(given), "{message}");
}

#[test]
fn a_persons_own_rows_are_those_of_their_account() {
    let settings = json!({"rows": [{"entity": "order", "field": "/owner", "equals": "person"}]});
    let policies = PolicySet::new(vec![try_load(standard(), settings, json!({})).unwrap()]);
    let rows: Vec<PinnedFields> = serde_json::from_value(json!([
        {"id": "1", "fields": {"owner": "7"}},
        {"id": "2", "fields": {"owner": "42"}},
    ]))
    .unwrap();
    let kept = |account| {
        let verdicts = policies.row_filter(&asking(Some("shop"), account), "order", &rows).answer;
        Vec::from_iter(verdicts.unwrap().unwrap().iter().map(|it| *it == Verdict::Allow))
    };
    assert_eq!(kept(None), [true, false]);
    assert_eq!(kept(Some("42")), [false, true]);
}

#[test]
fn the_application_and_the_account_are_in_the_evidence_and_the_caches_key() {
    let subjects = [
        asking(None, None),
        asking(Some("shop"), None),
        asking(Some("wiki"), None),
        asking(Some("shop"), Some("42")),
    ];
    let mut keys = std::collections::BTreeSet::new();
    for subject in &subjects {
        assert_eq!(&serde_json::from_value::<Subject>(json!(subject)).unwrap(), subject);
        let scope = CacheScope::of(subject, &Catalog::default()).unwrap();
        assert!(keys.insert(scope.with(&"the same question").unwrap()), "{subject:?}");
    }
    let unnamed = json!(subjects[0]);
    assert_eq!((unnamed.get("application"), unnamed.get("account")), (None, None));
}
