//! `policy diff` of set-ups with several applications.

use countersign_review::{Diff, DiffOptions, DiffVerdict, diff};
use rstest::rstest;

use super::Site;
use crate::review::diffing::options;
use crate::rig::Folder;

const CONFIG: &str = "countersign.toml";
const ASKING: &str = "[conversation]\ntools = ['ask_user']";
const NO_ASKING: &str = "[[restricted]]\nkind = 'tool'\nnames = ['ask_user']";
const READ_ONLY: &str = "[[policy]]\nbuiltin = 'read-only'";

fn copy_of(site: &Site) -> Folder {
    let files =
        ["git", "wiki"].map(|it| [format!("{it}/connector.toml"), format!("{it}/standard.toml")]);
    files.concat().into_iter().chain([CONFIG.into()]).fold(Folder::empty(), |copy, name| {
        copy.with(&name, std::fs::read(site.folder.path().join(&name)).unwrap())
    })
}

/// Without the wiki and its policy.
fn git_of(site: &Site) -> Folder {
    let text = std::fs::read_to_string(site.folder.path().join(CONFIG)).unwrap();
    copy_of(site).with(CONFIG, text.split("[applications.wiki]").next().unwrap())
}

async fn compared(old: &Folder, new: &Folder) -> Diff {
    // Each folder has a database of its own.
    let without_database = |folder: &Folder| {
        let text = std::fs::read_to_string(folder.path().join(CONFIG)).unwrap();
        let kept = text.lines().filter(|line| !line.starts_with("database ="));
        let path = folder.path().join("reviewed.toml");
        std::fs::write(&path, Vec::from_iter(kept).join("\n")).unwrap();
        path
    };
    diff(options(without_database(old), without_database(new)), &|_, _| ()).await.unwrap()
}

/// As in `+ git field task.notes`, with `-` for narrowing and `?` for unexamined.
fn in_brief(found: &Diff) -> Vec<String> {
    let line = |sign, application: &Option<String>, kind: &str, name: &str| {
        format!("{sign} {} {kind} {name}", application.as_deref().unwrap_or("*"))
    };
    let shifts =
        [('+', &found.widened), ('-', &found.narrowed)].into_iter().flat_map(|(sign, all)| {
            all.iter().map(move |it| line(sign, &it.application, it.kind, &it.name))
        });
    let unexamined = found.changes.iter().filter(|it| it.unexamined);
    shifts.chain(unexamined.map(|it| line('?', &it.application, &it.of, &it.key))).collect()
}

#[rstest]
#[case::reworded(CONFIG, "['task']", "[ 'task' ]", DiffVerdict::Equal, &[])]
#[case::unreviewed("wiki/standard.toml", ", \"rename_task\"", "", DiffVerdict::Narrower, &["- wiki process rename_task", "- wiki input rename_task.title"])]
#[case::rerouted("git/connector.toml", "api = \"/api\"", "api = \"/admin\"", DiffVerdict::NeedsReview, &["? git connector application.api"])]
#[case::common(CONFIG, "[applications.git]", "limits.card_records = 9000\n[applications.git]", DiffVerdict::NeedsReview, &["? * configuration limits"])]
#[tokio::test]
async fn each_change_is_found_once_in_its_own_application(
    #[case] file: &str,
    #[case] from: &str,
    #[case] to: &str,
    #[case] verdict: DiffVerdict,
    #[case] expected: &[&str],
) {
    let site = Site::new().await;
    let new = copy_of(&site);
    new.replace(file, from, to);
    let found = compared(&site.folder, &new).await;
    let mut lines = in_brief(&found);
    lines.sort_by(|one, other| other.cmp(one));
    assert_eq!(lines, expected);
    assert_eq!((found.verdict, found.changes.len()), (verdict, expected.len().min(1)), "{found:?}");
}

#[tokio::test]
async fn an_added_application_is_wider_and_a_removed_one_narrower() {
    let site = Site::new().await;
    let added = compared(&git_of(&site), &site.folder).await;
    assert_eq!(added.verdict, DiffVerdict::Wider);
    for line in ["+ wiki application wiki", "+ wiki process close_tasks"] {
        assert!(in_brief(&added).contains(&line.into()), "{added:?}");
    }
    let removed = compared(&site.folder, &git_of(&site)).await;
    assert_eq!(in_brief(&removed), ["- wiki application wiki"]);
    assert_eq!(removed.verdict, DiffVerdict::Narrower);
}

#[tokio::test]
async fn removing_an_application_can_lift_a_restriction_on_the_gateways_own_tools() {
    let site = Site::new().await.and(ASKING);
    site.folder.append("wiki/standard.toml", NO_ASKING);
    let found = compared(&site.folder, &git_of(&site).and(CONFIG, ASKING)).await;
    assert_eq!(in_brief(&found), ["+ * tool ask_user", "- wiki application wiki"]);
    assert_eq!(found.verdict, DiffVerdict::Wider);
}

#[rstest]
#[case::from_all_to_one(READ_ONLY, "")]
#[case::to_another(READ_ONLY, "application = 'wiki'")]
#[case::though_it_is_redundant(
    "[[policy]]\nname = 'again'\nbuiltin = 'standard'\nsettings = 'git/../git/standard.toml'",
    ""
)]
#[tokio::test]
async fn a_policy_that_leaves_an_application_never_passes(#[case] policy: &str, #[case] was: &str) {
    let site = Site::new().await;
    let with = |line| copy_of(&site).and(CONFIG, &format!("{policy}\n{line}"));
    let found = compared(&with(was), &with("application = 'git'")).await;
    let is_move = |it: &String| it.starts_with("? wiki") && it.ends_with("(application)");
    assert!(found.needs_review() && in_brief(&found).iter().any(is_move), "{found:?}");
}

#[tokio::test]
async fn a_pin_cannot_be_dropped_behind_that_of_a_policy_for_all() {
    let site = Site::new().await;
    let digest = countersign_gateway::Digest::of(countersign_policy::builtin("read-only").unwrap());
    let pinned = format!("{READ_ONLY}\ndigest = '{digest}'");
    let with =
        |own: &str| copy_of(&site).and(CONFIG, &format!("{pinned}\n{own}\napplication = 'git'"));
    let found = compared(&with(&pinned), &with(READ_ONLY)).await;
    assert_eq!(in_brief(&found), ["? git configuration (pinned).git__read-only digest"]);
}

#[tokio::test]
async fn a_single_application_is_compared_with_the_one_at_its_address_and_needs_review() {
    let site = Site::new().await;
    let (single, named) = (git_of(&site), git_of(&site));
    single.replace(CONFIG, "[applications.git]", "[application]");
    single.replace(CONFIG, "switches.tools_on", "[switches]\ntools_on");
    single.replace(CONFIG, "application = 'git'", "");
    assert_eq!(in_brief(&compared(&single, &named).await), ["? * configuration applications"]);
    single.replace("git/standard.toml", ", notes = \"show\"", "");
    assert_eq!(in_brief(&compared(&single, &named).await)[0], "+ git field task.notes");
}

#[tokio::test]
async fn the_command_names_the_application_and_can_be_kept_to_one() {
    let site = Site::new().await;
    let new = copy_of(&site);
    site.folder.replace("wiki/standard.toml", ", notes = \"show\"", "");
    let found = site.offline(&format!("policy diff . {} --markdown", new.path().display())).await;
    assert!(found.code == 1 && found.stdout.contains("- `wiki`: field `task.notes`"), "{found:?}");

    let only = |name: &str| DiffOptions {
        application: Some(name.into()),
        ..options(site.folder.path(), new.path())
    };
    assert!(diff(only("git"), &|_, _| ()).await.unwrap().widened.is_empty());
    let error = diff(only("mail"), &|_, _| ()).await.unwrap_err().to_string();
    assert!(error.contains("only git, wiki"), "{error}");
}
