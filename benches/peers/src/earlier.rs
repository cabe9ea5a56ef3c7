//! callqueue's contestants, built with the commit that was given to `against.sh`.

use callqueue_earlier as subject;

#[expect(clippy::duplicate_mod, reason = "both versions must run the same source")]
#[path = "ours/mod.rs"]
mod ours;

pub use ours::*;
