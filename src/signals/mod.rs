//! Signals, which belong to no queue. A connection ties one to a queue, and so lies in the engine.

mod audience;
mod listener;

pub(crate) use audience::{Audience, Membership, Receiver};
pub(crate) use listener::{Listening, WhenFull};
