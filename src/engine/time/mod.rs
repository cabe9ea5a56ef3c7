//! Moves time, and lines up what is due.
//!
//! | File | Job |
//! |---|---|
//! | `step` | Begins steps and frames |
//! | `deadlines` | Gives the deadlines that are due their turns |
//! | `catch_up` | Makes game time follow the wall clock |
//! | `pace` | Pauses, scales and moves scopes |

mod catch_up;
mod deadlines;
mod pace;
mod step;

pub(super) use catch_up::WallTime;
