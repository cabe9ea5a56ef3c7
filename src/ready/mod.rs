//! The order of the work that is ready, apart from the plain calls in the pages.

mod agenda;
mod fences;
mod identity;
mod line;
mod turn;

pub(crate) use agenda::{Agenda, Undo, WaitingCleanup};
pub(crate) use fences::Fence;
pub(crate) use identity::Identity;
pub(crate) use line::{Ready, Source};
pub(crate) use turn::{Turn, Work};
