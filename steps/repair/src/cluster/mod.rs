//! Groups of requests or questions that ask for one thing. Words propose them, and an agent may judge.

mod member;
mod pool;
mod propose;
mod sorting;

pub(crate) use member::{Candidate, Member};
pub(crate) use pool::{Pool, Pools};
pub(crate) use propose::SIMILARITY;
pub(crate) use sorting::{Sorted, sort};
