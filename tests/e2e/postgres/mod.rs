//! Commands and workers on a real PostgreSQL, if `MENDLOOP_TEST_POSTGRES_BIN` names its programs.

mod cluster;
mod connecting;
mod intake;
mod repair;
mod soak;
mod workers;
