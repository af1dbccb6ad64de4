//! A set-up that `import mcp` has yet to write.

use std::sync::Arc;

use countersign_engine::{Account, Error};
use countersign_files::TomlFile;
use serde_json::Value;

use super::{Config, Connectors};

/// The definitions of an MCP server's tools, in its order. The `connector` file must have no pins.
///
/// The server is reached as a gateway with these files would reach it, and neither need be on disk.
pub async fn unpinned_tools(config: TomlFile, connector: TomlFile) -> Result<Vec<Value>, Error> {
    let connectors = Connectors::of_application(Ok(Some(connector)));
    let config = Config { connectors: Some(Arc::new(connectors)), ..Config::of(config)? };
    let credential = match config.account()? {
        Account::Shared(credential) => credential,
        Account::Personal | Account::Unverified | Account::None => "".into(),
    };
    let (application, _) = config.connect()?;
    Ok(application.drift(&credential).await?.into_iter().filter_map(|it| it.current).collect())
}
