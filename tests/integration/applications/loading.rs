//! Mistakes in a file of several applications, and what its signature covers.

use miette::Diagnostic;

use super::{CONFIG, Site, sign_in};
use crate::cli::{countersign, finish};

const GIT: &str = "[applications.git]";

#[tokio::test]
async fn a_mistake_among_several_applications_stops_the_start_and_says_where() {
    let site = Site::new().await;
    let before = |tables: &str| (CONFIG, GIT, format!("{tables}\n{GIT}"));
    let name =
        |name: &str| before(&format!("[applications.{name}]\nconnector = 'git/connector.toml'"));
    let budget =
        |keys: &str| before(&format!("budgets.b = {{ limit = 1, window = '1d', {keys} }}"));
    let profile = |tool: &str| {
        before(&format!("profiles.p = {{ like = 'interactive', tools = ['{tool}'] }}"))
    };
    let tool = |name: &str| ("wiki/connector.toml", "read_task =", format!("{name} ="));
    let many = (0..31).map(|it| format!("applications.a{it}.connector = 'git/connector.toml'\n"));
    let cases = [
        (name("Shop"), "lower-case"),
        (name("a__b"), "single `_`"),
        (name("b_"), "single `_`"),
        (name("1st"), "starts with a letter"),
        (name(&"a".repeat(25)), "up to 24"),
        (before(&String::from_iter(many)), "from 1 to 32"),
        (
            before("[application]\nconnector = 'git/connector.toml'"),
            "does not go with [applications]",
        ),
        (before("[switches]\ntools_on = ['task']"), "[applications.NAME.switches]"),
        ((CONFIG, "application = 'wiki'", "application = 'wikki'".into()), "did you mean `wiki`"),
        ((CONFIG, GIT, format!("{GIT}\nlimits.list_rows = 1")), "`limits`"),
        ((CONFIG, "['task']", "['tasks']".into()), "did you mean `task`"),
        (budget("counts = 'records', process = 'close_tasks'"), "its application's name"),
        (budget("counts = 'records', process = 'wiki__close_task'"), "declares no process"),
        (budget("counts = 'cost', roles = ['staff']"), "belong to no application"),
        (profile("list_tasks"), "after its name"),
        (profile("wiki__list_task"), "did you mean `list_tasks`"),
        (tool(&"r".repeat(60)), "longer than 64"),
        (tool("connect_application"), "its own tool"),
        (before(&sign_in(&site.git)), "no application reads `roles`"),
        (("wiki/standard.toml", "writable", "barred = ['payroll']\nwritable".into()), "payroll"),
    ];

    for ((file, from, to), words) in cases {
        let original = std::fs::read(site.folder.path().join(file)).unwrap();
        site.folder.replace(file, from, &to);
        let error = site.open().await.expect_err(words);
        let error =
            format!("{error}; {}", error.help().map(|it| it.to_string()).unwrap_or_default());
        assert!(error.contains(words) && error.contains(".toml:"), "{words}: {error}");
        site.folder.write(file, original);
    }
}

#[tokio::test]
async fn one_signature_covers_every_application_but_not_their_addresses() {
    let site = Site::new().await.and(
        "[applications.wiki.facts]\nroles = 'configuration'\n[applications.wiki.people.ann]\nroles = ['lead']\n\
         [applications.wiki.connect]\nauthorize_url = 'https://wiki.example/a'\n\
         token_url = 'https://wiki.example/t'\nclient_id = 'ours'\nscopes = ['read']",
    );
    site.folder.replace(CONFIG, GIT, &format!("public_url = 'https://gateway.example'\n{GIT}"));
    let policy = async |words: &str| {
        let words = Vec::from_iter(["policy"].into_iter().chain(words.split(' ')));
        finish(countersign(&site.folder, &words).spawn().unwrap(), "").await
    };
    for words in ["keygen ours", "sign . --key ours"] {
        let ended = policy(words).await;
        assert_eq!(ended.code, 0, "{ended:?}");
    }
    site.folder.replace(CONFIG, &site.git.upstream.url, "https://git.example");
    site.folder.replace(CONFIG, "wiki.example/t", "wiki.example/token");
    assert_eq!(policy("verify . --key ours.pub").await.code, 0);

    for (file, from, to, part) in [
        ("git/connector.toml", "Lists", "Shows", "connector of git"),
        ("wiki/connector.toml", "Lists", "Shows", "connector of wiki"),
        ("wiki/standard.toml", "notes = \"show\"", "notes = 'set'", "wiki__standard settings"),
        (CONFIG, "['task']", "[]", "configuration applications"),
        (CONFIG, "'lead'", "'owner'", "configuration applications"),
        (CONFIG, "'read'", "'admin'", "configuration applications"),
        (CONFIG, "application = 'wiki'", "name = 'wiki__standard'", "list of policies"),
    ] {
        let original = std::fs::read(site.folder.path().join(file)).unwrap();
        site.folder.replace(file, from, to);
        let ended = policy("verify . --key ours.pub").await;
        assert!(ended.code == 1 && format!("{ended:?}").contains(part), "{part}: {ended:?}");
        site.folder.write(file, original);
    }
}
