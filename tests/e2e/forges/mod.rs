//! Forges, and the repairs that go through them.
