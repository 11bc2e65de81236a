//! Git, in two halves. git2 reads and writes objects. The git program does whatever touches an
//! index, a work tree or another repository, because only it applies filters and honours config.

mod mirror;
mod objects;
mod own_tests;
mod program;
mod show;
mod transplant;
mod work;

pub(crate) use mirror::Mirror;
pub(crate) use objects::{AUTHOR, Change, Git2, Objects, short};
pub(crate) use own_tests::OwnTests;
pub(crate) use program::Git;
pub(crate) use transplant::edits;
pub(crate) use work::{Published, Work};
