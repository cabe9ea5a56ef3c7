//! Game time, and the one way to wait for it. Timers and sleeps both go through it.
//!
//! The queue's *base time* is the sum of all that `advance` and the wall clock have added. Each scope has a time of
//! its own, which follows the base time at some rate. A [`Wait`] has a deadline in its scope's time,
//! and hangs in one wheel under the base time at which that deadline is reached. When a scope's rate
//! changes, its waits are hung anew.
//!
//! A *step* is one `advance` or `catch_up`. Every `advance` also begins a *frame*, and a `catch_up` may.
//! A step moves the waits that it has reached to the due line, where a flush takes them one deadline
//! at a time. A wait that begins in such a *turn* counts from that deadline, and may join the line at
//! once. Any other waits for its scope's next step.
//!
//! Nothing here knows the context type, so neither do `Sleep` and `NextFrame`. The parameter `S` is
//! whatever a sleep wakes directly.

mod base;
mod deadline_turn;
mod due_line;
mod rate;
mod scope_clock;
mod scope_waits;
mod step;
mod timers;
mod wait;
mod wheel;

pub(crate) use base::Clock;
pub(crate) use rate::{NEVER, Nanos, deadline_after, to_duration};
pub(crate) use scope_clock::ScopeClock;
pub(crate) use timers::Timers;
pub(crate) use wait::{NEXT_FRAME, Wait, WaitState};
