//! The outside things that a repair works with: git, checkouts, agents and forges. None of them knows
//! why it is called.
//!
//! This crate serves the `mendloop` program, and its items may change. To embed, use `mendloop-engine`.

#![warn(unreachable_pub)]

pub mod agent;
pub mod budget;
pub mod checkout;
pub mod forge;
pub mod git;
pub mod hosting;
pub mod mirror;
pub mod repo;
pub mod sweep;
pub mod target;
