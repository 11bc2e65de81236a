//! `mendloop token`.

use serde_json::{Value, json};

use super::{Exit, Result, Ui, ui};
use crate::app::tokens::{Caller, Keys, Role};

/// Say who may use the API and the console; a running server follows at once
#[derive(clap::Args)]
#[command(after_help = "Example: mendloop token add billing --role source")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token and print it, this once
    #[command(after_help = "Example: mendloop token add release-manager --role approver")]
    Add {
        /// Decisions and signals are recorded under it
        name: String,
        #[arg(long, value_enum, ignore_case = true)]
        role: Role,
    },
    /// List the tokens' names and roles
    #[command(after_help = "Example: mendloop token list")]
    List,
    /// End a token
    #[command(after_help = "Example: mendloop token remove billing")]
    Remove { name: String },
    /// Print a link that signs you in to the console, once and within an hour
    #[command(after_help = "Example: mendloop token link")]
    Link,
}

impl Args {
    pub(super) async fn run(self, ui: &Ui) -> Result<Exit> {
        let keys = Keys::open(&ui.app().await?)?;
        match self.action {
            Action::Add { name, role } => {
                let token = keys.add(Caller { name: name.clone(), role }).await?;
                ui.say("Keep it now. Only its hash is stored.");
                ui.result(&json!({"name": name, "role": role, "token": token}), || token.clone())
            }
            Action::List => {
                let tokens = keys.list().await?;
                let listed = tokens.iter().map(|(Caller { name, role }, created)| {
                    json!({"name": name, "role": role, "created": created})
                });
                let rows = tokens.iter().map(|(caller, created)| {
                    [caller.name.clone(), caller.role.to_string(), ui::age(*created)]
                });
                ui.result(&listed.collect::<Value>(), || {
                    if tokens.is_empty() {
                        "There is only the owner's. `mendloop token add` makes others.".into()
                    } else {
                        ui::table(["NAME", "ROLE", "AGE"], rows)
                    }
                })
            }
            Action::Remove { name } => {
                keys.remove(&name).await?;
                ui.result(&json!({"removed": name}), || {
                    format!("The token `{name}` works no more.")
                })
            }
            Action::Link => {
                let link = keys.link().await?;
                ui.result(&json!({"link": link}), || link.clone())
            }
        }
    }
}
