//! callqueue's contestants, built with today's source.

use callqueue as subject;

#[path = "ours/mod.rs"]
mod ours;

pub use ours::*;
