//! Evidence that nothing acknowledged is lost: kills, faults of the machine, syncs and old stores.

mod faults;
mod kills;
mod losses;
mod power_cuts;
mod saved_store;
mod syncs;
pub mod upgrades;
