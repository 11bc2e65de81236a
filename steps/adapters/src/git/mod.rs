//! Git, in two halves. git2 reads and writes objects. The git program does whatever touches an
//! index, a work tree or another repository, because only it applies filters and honours config.

mod base_files;
mod data_folder;
mod objects;
mod program;
mod readiness;
mod show;
mod transplant;

use mendloop_steps::Project;

pub use base_files::BaseFiles;
pub use data_folder::settle_data;
pub(crate) use objects::{AUTHOR, open};
pub use objects::{Change, Git2, Objects, short};
pub use program::Git;
pub(crate) use program::LFS_REMOTE;
pub use readiness::{admit, diagnose};
pub use show::show;
pub use transplant::edits;

/// A value in the project's git configuration.
pub fn setting(project: &Project, name: &str) -> Option<String> {
    git2::Repository::open(&project.root).ok()?.config().ok()?.get_string(name).ok()
}
