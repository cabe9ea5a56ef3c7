//! The promises, case by case. They share one binary, so that the suite builds quickly.

mod support;

use support::{allocator, fake_clock};

mod accounting;
mod api;
mod batches;
mod blocks;
mod bounded;
mod cancel_on_drop;
mod cancelling;
mod closures;
mod coroutines;
mod culprits;
mod deadline_order;
mod destructors;
mod diagnostics;
mod endless_time;
mod failures;
mod frames;
mod godot;
mod headroom;
mod intervals;
mod keys;
mod meddling;
mod memory;
mod moving;
mod moving_timers;
mod order;
mod out_of_memory;
mod panics;
mod pausing;
mod pressure;
mod pressure_pages;
mod refusing_allocator;
mod replies;
mod restart;
mod runaways;
mod sealing;
mod signal_order;
mod signals;
mod text;
mod tweens;
mod waking;
mod whole_steps;
