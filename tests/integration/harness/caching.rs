//! `policy test` keeps compiled policies in the user's cache folder.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rstest::rstest;

use super::command::{home, test};
use crate::cli::{countersign, finish};

const USUAL: &str = ".cache/countersign/policies";

/// The inode of each entry, which changes whenever it is written.
fn entries(folder: &Path) -> Vec<u64> {
    let files = folder.read_dir().into_iter().flatten();
    files.map(|file| file.unwrap().metadata().unwrap().ino()).collect()
}

#[tokio::test]
async fn a_second_run_compiles_nothing_but_a_new_build() {
    let home = home();
    let cache = home.path().join(USUAL);
    assert_eq!(test(&home, &["mine"]).await.code, 0);
    let first = entries(&cache);
    assert_eq!((first.len(), cache.metadata().unwrap().mode() & 0o777), (1, 0o700));
    assert_eq!(test(&home, &["mine"]).await.code, 0);
    assert_eq!(entries(&cache), first);

    home.write("mine/policy.wasm", crate::guests::refusing_call_check("No."));
    assert_eq!(test(&home, &["mine"]).await.code, 1);
}

#[rstest]
#[case::the_flag("--no-cache", "", 0)]
#[case::the_variable("--json", "off", 0)]
#[case::another_folder("--json", "elsewhere", 1)]
#[tokio::test]
async fn the_cache_can_be_moved_or_turned_off(
    #[case] flag: &str,
    #[case] variable: &str,
    #[case] kept: usize,
) {
    let home = home();
    let mut command = countersign(&home, &["policy", "test", "mine", flag]);
    let ended = finish(command.env("COUNTERSIGN_CACHE", variable).spawn().unwrap(), "").await;
    assert_eq!(ended.code, 0, "{ended:?}");
    assert!(!home.path().join(".cache").exists() && !home.path().join("off").exists());
    assert_eq!(entries(&home.path().join("elsewhere")).len(), kept);
}

#[tokio::test]
async fn a_cache_folder_that_cannot_be_made_or_is_shared_only_costs_time() {
    let blocked = home().with(".cache", "a file");
    assert_eq!(test(&blocked, &["mine"]).await.code, 0);

    let home = home();
    let cache = home.path().join(USUAL);
    fs::create_dir_all(&cache).unwrap();
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o777)).unwrap();
    let ended = test(&home, &["mine"]).await;
    assert!(ended.code == 0 && ended.stderr.contains("will not be cached"), "{ended:?}");
    assert_eq!(entries(&cache).len(), 0);
}
