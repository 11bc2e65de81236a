//! Where the repository is hosted, and how git reaches it. The clone and the forge both rest on this.

pub(crate) mod address;
mod remote;
pub(crate) mod settings;
pub(crate) mod token;

pub use remote::Remote;
pub use settings::ForgeSettings;
pub use token::APP_KEY;
