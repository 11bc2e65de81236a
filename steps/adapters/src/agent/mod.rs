//! Agents, which make the judgments and the edits. Code decides what is accepted of either.

mod budget;
mod call;
mod claude;
mod codex;
mod command;
mod conversation;
mod diagnose;
mod driver;
mod schema;
mod settings;
mod usage;

pub use budget::over_budget;
pub use call::Call;
pub use diagnose::installed;
pub use diagnose::{diagnose, how_to_set_up};
pub use schema::Schema;
use settings::Price;
pub use settings::WRITE;
pub use settings::{AgentKind, AgentSettings};
pub use usage::{Account, Usage, spent, usage};

impl AgentKind {
    fn driver(self) -> Option<&'static dyn driver::Driver> {
        match self {
            Self::Builtin => None,
            Self::Claude => Some(&claude::Claude),
            Self::Codex => Some(&codex::Codex),
            Self::Command => Some(&command::Command),
        }
    }
}

impl AgentSettings {
    /// The variables that an agent may be given and whose values must never be shown or stored.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_key = |name: &&str| {
            let mut words = name.split('_').map(str::to_uppercase);
            words.any(|word| ["KEY", "TOKEN", "SECRET", "PASSWORD"].contains(&word.as_str()))
        };
        let own = self.kind.driver().map_or(&[][..], |driver| driver.variables());
        let passed = own.iter().copied().chain(self.env.iter().map(String::as_str));
        passed.filter(is_key).chain(settings::secrets_in(&self.scopes))
    }
}
