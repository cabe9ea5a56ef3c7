//! Moves time, and lines up what is due.
//!
//! | File | Job |
//! |---|---|
//! | `step` | Begins steps and frames |
//! | `catch_up` | Makes game time follow the wall clock |
//! | `pace` | Pauses, scales and moves scopes |

mod catch_up;
mod pace;
mod step;

pub(super) use catch_up::WallTime;
