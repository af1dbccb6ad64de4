//! In front of an MCP server.

#[cfg(target_os = "linux")]
mod children;
mod client;
mod connector;
pub mod mock;
