//! Intake, evidence, the proof, memory and the pipelines, with their kinds of step.
//!
//! This crate serves the `mendloop` program, and its items may change. To embed, use `mendloop-engine`.

#![warn(unreachable_pub)]

pub mod aim;
mod builtin;
mod citation;
mod cluster;
pub mod doctor;
pub mod evidence;
pub mod incident;
pub mod intake;
mod judge;
mod kind;
pub mod memory;
pub mod proof;
pub mod red;
mod report;
mod routine;
pub mod settings;
mod work;

pub use kind::kinds;
