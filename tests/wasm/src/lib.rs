//! A small game that `.ci/deep wasm` plays natively and under Node. Both must print the same.
//!
//! It uses every public method that reads a clock or waits, since std's own trap on
//! wasm32-unknown-unknown. What depends on real time or on the target is asserted, not printed.

mod battle;
mod clock;
mod host;
mod limits;
mod replay;
mod waits;

use std::time::Duration;

use callqueue::{CallQueue, Config};
use clock::Clock;

/// Prints a line of the state that is compared.
macro_rules! show {
    ($($format:tt)*) => { $crate::host::print(&format!($($format)*)) };
}
use show;

pub fn play() {
    for clock in [Clock::Default, Clock::Host, Clock::Fake] {
        show!("clock: {clock:?}");
        battle::fight(clock);
        limits::spend_a_budget(clock);
        limits::run_away(clock);
        limits::take_a_profile(clock);
        limits::follow_the_clock(clock);
        waits::wait_for_work(clock);
        waits::wait_for_a_reply(clock);
        waits::wait_for_room(clock);
        waits::wait_for_a_permit(clock);
        waits::wait_for_a_fixed_heap(clock);
    }
    for seed in 1..=3 {
        let config = Config::new().runaway_time(Duration::MAX);
        show!("{}", replay::play(CallQueue::with_config(config), seed).join("\n"));
    }
    show!("game over");
}
