//! The files that are read whole.

use std::fs::File;
use std::io::Write;

use countersign_import::{Draft, Part};
use serde_json::json;

use super::capped;
use crate::desk::Desk;
use crate::guests;
use crate::pipeline::permissive;
use crate::rig::{Folder, Rig};

const LIMIT: u64 = 32 << 20;
const FAR_OVER: u64 = 8 << 30;

/// Fills the file `name` up to `size` with zeroes, which take no room on the disk.
fn lengthen(folder: &Folder, name: &str, size: u64) {
    File::options().write(true).open(folder.path().join(name)).unwrap().set_len(size).unwrap();
}

/// A policy that allows everything, and ends with a nameless custom section that makes up its `size`.
fn policy_of(size: u64) -> Folder {
    let mut component = guests::allow_everything().to_vec();
    // After the section's id comes its length, in five groups of seven bits.
    let length = size.min(u32::MAX.into()) - component.len() as u64 - 6;
    component.push(0);
    component.extend((0..5).map(|it| (length >> (7 * it)) as u8 & 0x7f | u8::from(it < 4) << 7));
    let folder = permissive().with("all.wasm", component);
    lengthen(&folder, "all.wasm", size);
    folder
}

#[test]
fn a_component_has_thirty_two_mebibytes() {
    capped(async {
        let rig = Rig::with(policy_of(LIMIT)).await;
        assert_eq!(rig.ann.data("read_ticket", json!({"id": "1"})).await["title"], "Ticket 1");
        drop(rig);

        for size in [LIMIT + 1, FAR_OVER] {
            let folder = policy_of(size);
            let opened = async { folder.builder()?.application(Desk::new()).open().await };
            let error = opened.await.unwrap_err().to_string();
            assert!(error.contains("33554432"), "{error}");
        }
    });
}

#[test]
fn an_openapi_document_has_thirty_two_mebibytes() {
    let note = json!({"properties": {"id": {"type": "integer"}, "text": {"type": "string"}}});
    let get = json!({"responses": {"200": {"schema": {"type": "array", "items": note}}}});
    let start =
        format!(r#"{{"swagger": "2.0", "paths": {{"/notes": {{"get": {get}}}}}, "x-notes": ""#);
    capped(async {
        let folder = Folder::empty();
        let path = folder.path().join("api.json");
        let notes = "a".repeat(LIMIT as usize - start.len() - 2);
        write!(File::create(&path).unwrap(), "{start}{notes}\"}}").unwrap();
        drop(notes);
        assert_eq!(path.metadata().unwrap().len(), LIMIT);
        assert!(Draft::from_openapi(&path, &Part::default()).unwrap().connector.contains("/notes"));

        for size in [LIMIT + 1, FAR_OVER] {
            lengthen(&folder, "api.json", size);
            let error = Draft::from_openapi(&path, &Part::default()).unwrap_err().to_string();
            assert!(error.ends_with("is larger than the limit of 32 MiB"), "{error}");
        }
    });
}
