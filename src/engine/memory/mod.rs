//! Keeps the work outside the pages under the limit.
//!
//! | File | Job |
//! |---|---|
//! | `budget` | Counts its bytes |
//! | `admit` | Finds room for work, or refuses it |
//! | `named` | Counts a call's long name |
//! | `reclaim` | Gives idle memory back |

mod admit;
mod budget;
mod named;
mod reclaim;

pub(super) use budget::Budget;
