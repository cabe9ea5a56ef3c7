// The README's links are for the repository. The first definition of a link wins, so these replace them.
#![doc = include_str!("docs_links.md")]
#![doc = include_str!("../docs/speed-inline.md")]
#![doc = include_str!("../README.md")]
#![deny(unsafe_code, unsafe_op_in_unsafe_fn)]
#![warn(missing_docs, missing_debug_implementations, unreachable_pub, unnameable_types)]
#![warn(clippy::undocumented_unsafe_blocks, clippy::missing_errors_doc)]
#![warn(clippy::print_stdout, clippy::print_stderr)]

// From the top down: each imports only those below it.
mod api;

mod engine;

mod diagnostics;
mod scopes;
mod signals;

mod ready;

mod coroutines;
mod slots;

mod inbox;
mod time;

mod collections;

mod raw;

mod base;
mod sync;
mod values;

pub use api::*;
pub use raw::{Family, Lent};
pub use values::*;

#[cfg(any(doc, doctest))]
pub mod docs;
#[cfg(test)]
mod step_tests;
