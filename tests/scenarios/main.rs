//! The promises, case by case. They share one binary, so that the suite builds quickly.

mod allocator;
mod fake_clock;
mod support;

mod api;
mod batches;
mod blocks;
mod cancel_on_drop;
mod cancelling;
mod closures;
mod coroutines;
mod culprits;
mod diagnostics;
mod failures;
mod found_by_mutation;
mod found_by_the_model;
mod found_in_review;
mod frames;
mod godot;
mod intervals;
mod keys;
mod memory;
mod order;
mod out_of_memory;
mod panics;
mod pausing;
mod pressure;
mod pressure_allocator;
mod pressure_pages;
mod refusing_allocator;
mod replies;
mod restart;
mod runaways;
mod waking;
