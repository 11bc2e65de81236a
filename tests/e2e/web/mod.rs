//! The HTTP API, notifications, the console and MCP.

mod access;
mod clients;
mod notifications;
mod runs;
pub mod server;
mod signals;
