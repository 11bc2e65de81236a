//! Commands and workers on a real PostgreSQL, whose programs `MENDLOOP_TEST_POSTGRES_BIN` names.

mod cluster;
mod connecting;
mod intake;
mod pooler;
mod repair;
mod soak;
mod upgrade;
mod workers;
