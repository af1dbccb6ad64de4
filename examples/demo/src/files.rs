//! The demo's set-up, embedded so that the binary needs no checkout.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use tempfile::TempDir;

const CONFIG: &str = "demo/countersign.toml";

/// Each file, at its place beneath `examples/`.
const FILES: [(&str, &[u8]); 11] = [
    ("demo/connector.toml", include_bytes!("../connector.toml")),
    ("demo/standard.toml", include_bytes!("../standard.toml")),
    ("demo/refunds.toml", include_bytes!("../refunds.toml")),
    ("demo/resources/returns.md", include_bytes!("../resources/returns.md")),
    ("demo/resources/shipping.md", include_bytes!("../resources/shipping.md")),
    ("demo/resources/finance/write-offs.md", include_bytes!("../resources/finance/write-offs.md")),
    ("demo/skills/refunds/1.0/SKILL.md", include_bytes!("../skills/refunds/1.0/SKILL.md")),
    ("demo/skills/refunds/1.1/SKILL.md", include_bytes!("../skills/refunds/1.1/SKILL.md")),
    ("demo/skills/refunds/1.1/reasons.md", include_bytes!("../skills/refunds/1.1/reasons.md")),
    ("refund-policy/policy.wasm", include_bytes!("../../refund-policy/policy.wasm")),
    ("runaway-policy/policy.wasm", include_bytes!("../../runaway-policy/policy.wasm")),
];

/// A temporary folder that holds the set-up and the gateway's state.
#[derive(Debug)]
pub(crate) struct Files(TempDir);

impl Files {
    pub(crate) fn write(shop_url: &str, chat_url: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("countersign-demo-").tempdir()?;
        // Setting a variable of our own process would be unsound once threads run.
        let config = include_str!("../countersign.toml")
            .replace(r#"url_env = "SHOP_URL""#, &format!(r#"url = "{shop_url}""#))
            + &format!("\n[notify]\nformat = \"slack\"\nurl = \"{chat_url}\"\n");
        for (name, content) in FILES.into_iter().chain([(CONFIG, config.as_bytes())]) {
            let file = folder.path().join(name);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(file, content)?;
        }
        Ok(Self(folder))
    }

    pub(crate) fn add_runaway_policy(&self) -> io::Result<()> {
        let table = "\n[[policy]]\nfile = \"../runaway-policy/policy.wasm\"\n";
        File::options().append(true).open(self.config())?.write_all(table.as_bytes())
    }

    pub(crate) fn config(&self) -> PathBuf {
        self.0.path().join(CONFIG)
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.0.path().join("state")
    }
}
