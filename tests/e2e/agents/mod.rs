//! Agents, their budgets and their sandbox.
