//! The HTTP API, notifications, the console and MCP.

mod access;
mod clients;
mod notifications;
mod otlp;
mod runs;
pub mod server;
mod signals;
