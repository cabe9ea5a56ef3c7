//! The promises, case by case. They share one binary, so that the suite builds quickly.

mod allocator;
mod support;

mod api;
mod batches;
mod cancelling;
mod closures;
mod coroutines;
mod diagnostics;
mod found_by_the_model;
mod found_in_review;
mod frames;
mod godot;
mod keys;
mod memory;
mod order;
mod out_of_memory;
mod panics;
mod pressure;
mod pressure_allocator;
mod pressure_pages;
mod replies;
mod restart;
mod runaways;
mod waking;
