//! The `rest` connector.

use crate::rig::Folder;

#[tokio::test]
async fn the_gitea_example_loads() {
    let config = include_str!("../../../examples/gitea/countersign.toml");
    let folder = Folder::empty()
        .with("countersign.toml", config)
        .with("connector.toml", include_str!("../../../examples/gitea/connector.toml"))
        .with("standard.toml", include_str!("../../../examples/gitea/standard.toml"));
    folder.replace("countersign.toml", "url_env = \"GITEA_URL\"", "url = \"http://127.0.0.1\"");
    folder.builder().unwrap_or_else(|error| panic!("{error}")).open().await.unwrap();
}
