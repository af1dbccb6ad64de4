//! The `mcp` connector: an MCP server, described by one TOML file. `docs/mcp.md` is the reference.
//!
//! `file` validates the file, and restates it as the `rest` connector's routes, so that entities,
//! inputs and effects have one implementation. Every call leaves through `calls`.

mod application;
mod calls;
mod catalog;
mod file;
mod receipt;
mod replace;
mod reply;

pub use countersign_mcp_client::{Call, CallError, Failure, Options, Reply, Tool};

pub use self::calls::{Offline, ToolServer};
pub use self::file::{McpFile, is_mcp};
