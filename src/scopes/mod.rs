//! The tree of scopes, which own all work.

mod cancels;
mod cleanup_counts;
mod host;
mod state;
mod tree;

pub(crate) use cancels::{Cancels, Victims};
#[cfg(test)]
pub(crate) use host::no_host;
pub(crate) use host::{TaskHost, TaskWork};
pub(crate) use state::{Pace, ScopeState};
pub(crate) use tree::Scopes;
