//! The `mendloop` program. Each module uses only those before it: `failure`, `config`, `app`,
//! `serve`, and then the three front ends, which meet only here.

#![recursion_limit = "256"]

mod app;
mod cli;
mod config;
mod failure;
mod http;
mod mcp;
mod serve;

fn main() -> std::process::ExitCode {
    // This fails only if a provider is already installed.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but needs no CMake to build"
    )]
    drop(rustls::crypto::ring::default_provider().install_default());
    cli::main(http::serve, mcp::serve)
}
