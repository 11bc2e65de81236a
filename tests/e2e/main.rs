//! Tests of the real binary, with real git, real processes and a real store.

mod agents;
mod authoring;
mod bad_input;
mod bisection;
mod checkouts;
mod crashes;
mod engine;
mod forges;
mod incidents;
mod manual;
mod memory;
mod pipelines;
mod postgres;
mod project;
mod reliability;
mod repairs;
mod retention;
mod serving;
mod sources;
mod steering;
mod unattended;
mod verification;
mod web;
mod workflows;
