//! Mistakes in the connector file, and in the configuration that names it.

use countersign_gateway::GatewayBuilder;
use countersign_review::OpenOperator;
use miette::Diagnostic;
use serde_json::json;

use super::{files, files_for_child, mock};
use crate::rig::Folder;

fn complaint(folder: &Folder) -> String {
    let loaded = folder.builder().and_then(|it| GatewayBuilder::connect(&it));
    let error = loaded.err().expect("it loads");
    format!("{error}; {}", error.help().map(|it| it.to_string()).unwrap_or_default())
}

#[test]
fn a_mistake_in_the_file_is_named_with_its_line() {
    for (from, to, line, words) in [
        (
            "{ dryRun",
            "{ dryrun",
            "[processes.edit]",
            "no argument `dryrun`; did you mean `dryRun`?",
        ),
        ("call = \"read\"", "call = \"raed\"", "raed", "`raed` is not a tool in [pins]"),
        ("call = \"read\"", "get = \"/read\"", "/read", "there is no key `get`"),
        ("call = \"all\"", "call = \"edit\"", "list = [", "`edit` has no argument `cursor`"),
        (
            "call = \"commit\"\nresult = \"weather\"",
            "call = \"edit\"",
            "[processes.report]",
            "requires the argument `path`",
        ),
        ("max = 50", "most = 50", "inputs.count", "unknown field `most`"),
        ("max = 50", "pattern = 'a'", "inputs.count", "only for free text"),
        ("max = 50", "lookup.list = [{ post = '/call' }]", "inputs.count", "no key `post`"),
        ("max = 50", "lookup.list = [{ call = 'al' }]", "inputs.count", "not a tool in [pins]"),
        ("[entities.weather]", "[entities.weather]\nerrors_as = 'x'", "errors_as", "no field `x`"),
        (
            "[entities.city]",
            "[entities.city]\nerrors_as = 'size'",
            "errors_as",
            "only for a result",
        ),
        ("docs\\.example", "a)|(b", "inputs.links", "unopened group"),
        ("{ dryRun = false }", "{ path = 'b.md' }", "b.md", "would not be sent"),
        ("{ repo = \"main\" }", "{ repo = '{rpo}' }", "[tools.log]", "`rpo` is not a variable"),
        ("result = \"commit\"", "result = \"city\"", "result = \"city", "has records"),
        ("read = \"file\"", "read = \"weather\"", "read = \"weather", "needs a `call` or a `list`"),
        ("old = \"oldText\"", "old = \"old\"", "effect.replace", "there is no input `old`"),
        (
            "station = \"station\"",
            "station.for_policies = true",
            "result = \"weather",
            "no rule judges",
        ),
        ("[tools.log]", "[tools.run_process]", "run_process", "the gateway's own tools"),
        ("\"name\":\"log\"", "\"name\":\"lag\"", "\"lag\"", "another tool"),
        ("not_found =", "network = true\nnot_found =", "network", "goes with `command`"),
    ] {
        let folder = files("http://127.0.0.1:1/mcp");
        folder.replace("connector.toml", from, to);
        let text = std::fs::read_to_string(folder.path().join("connector.toml")).unwrap();
        let line = 1 + text.lines().position(|it| it.contains(line)).unwrap();

        let error = complaint(&folder);

        assert!(
            error.contains(&format!("connector.toml:{line}:")) && error.contains(words),
            "{error}"
        );
    }
}

#[test]
fn a_child_is_refused_rights_and_keys_that_do_not_fit() {
    let mock = mock(json!({}));
    for (file, from, to, words) in [
        ("connector.toml", "write = [", "write = ['.', ", "and so its own rules"),
        ("connector.toml", "write = [", "read = ['state']\nwrite = [", "state"),
        ("countersign.toml", "account", "url = 'http://127.0.0.1:1'\naccount", "has no address"),
        ("countersign.toml", "\"shared\"", "'unverified'", "would get no credential"),
        ("countersign.toml", "account", "token_env = 'PATH'\naccount", "would get no credential"),
    ] {
        let folder = files_for_child(&mock, "shared").with("state/key", "");
        folder.replace(file, from, to);

        let error = complaint(&folder);

        assert!(error.contains(words), "{error}");
    }
}

#[tokio::test]
async fn stored_credentials_are_not_handed_to_another_command() {
    let mock = mock(json!({}));
    let folder = files_for_child(&mock, "unverified");
    folder.builder().unwrap().open().await.unwrap().shutdown().await;
    for (from, to) in [
        ("\"-IS\"", "\"-I\""),
        ("[server]", "[server]\nenv.API_HOST = 'other.invalid'"),
        ("MOCK_TOKEN", "OTHER_TOKEN"),
    ] {
        folder.replace("connector.toml", from, to);

        let error = folder.builder().unwrap().open().await.unwrap_err().to_string();

        assert!(error.contains("stdio://"), "{error}");
        folder.replace("connector.toml", to, from);
    }
}

#[tokio::test]
async fn the_operator_reaches_the_store_where_the_server_cannot_start() {
    let mock = mock(json!({}));
    let folder = files_for_child(&mock, "shared");
    folder.builder().unwrap().open().await.unwrap().shutdown().await;
    drop(mock);

    assert!(complaint(&folder).contains("cannot be given"));
    folder.builder().unwrap().operator().await.unwrap().close().await;
}

#[test]
fn a_child_may_change_nothing_that_the_configuration_names_nor_the_gateways_program() {
    let (mock, program) = (mock(json!({})), std::env::current_exe().unwrap());
    let observer = "[observer]\nname = 'o'\nurl = 'http://127.0.0.1:1'\ntoken_env = 'PATH'";
    for (table, write) in [
        ("[conversation]\nskills = 'open'".into(), "open"),
        ("[conversation]\nresources = 'open'".into(), "open/inner"),
        (format!("{observer}\nconnector = 'open/inner/file'"), "open"),
        (format!("{observer}\nconnector = 'o.toml'\nca_file = 'open/inner/file'"), "open"),
        (String::new(), program.to_str().unwrap()),
    ] {
        let folder = files_for_child(&mock, "shared").with("open/inner/file", "");
        folder.append("countersign.toml", &table);
        folder.replace("connector.toml", "write = [", &format!("write = ['{write}', "));

        let error = complaint(&folder);

        assert!(error.contains("and so its own rules"), "{table}: {error}");
    }
}

#[test]
fn no_child_can_change_another_applications_program() {
    let mock = mock(json!({}));
    let folder = files_for_child(&mock, "shared").with("open/node_modules/server", "");
    let other = "connector = 'mcp'\n[server]\ncommand = ['open/node_modules/server']\n[pins]";
    folder.write("other.toml", other);
    folder.replace("countersign.toml", "[application]", "[applications.one]");
    folder.replace("countersign.toml", "[switches]", "[applications.one.switches]");
    folder.append("countersign.toml", "[applications.other]\nconnector = 'other.toml'");
    let load = || folder.builder()?.of_application("one")?.connect().map(drop);
    load().unwrap();

    folder.replace("connector.toml", "write = [", "write = ['open', ");

    for other in [other.into(), other.replace("['open", "['sh', 'open")] {
        folder.write("other.toml", other);
        let error = load().unwrap_err().to_string();
        assert!(error.contains("node_modules") && error.contains("another server"), "{error}");
    }
}
