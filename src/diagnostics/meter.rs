//! Times work from inside the loops that run it.

use std::panic::{self, AssertUnwindSafe};
use std::time::Instant;

use super::profiler::Profiler;
use crate::raw::Lane;
use crate::ready::Identity;

/// The loops are compiled once for each meter, so a flush without a profile pays nothing.
///
/// A meter runs no user code before the work, which has left its queue by then.
pub(crate) trait Meter {
    /// As [`Lane::run`].
    fn run_lane<C: ?Sized>(
        &mut self,
        lane: &Lane<C>,
        context: &mut C,
        until: u64,
        budget: usize,
        may_flip: bool,
    ) -> usize;

    /// Gives `run(work)`.
    fn run_turn<W>(
        &mut self,
        work: W,
        identify: impl Fn(&W) -> Option<Identity>,
        run: impl FnOnce(W) -> bool,
    ) -> bool;
}

pub(crate) struct Untimed;

impl Meter for Untimed {
    #[inline(always)]
    fn run_lane<C: ?Sized>(
        &mut self,
        lane: &Lane<C>,
        context: &mut C,
        until: u64,
        budget: usize,
        may_flip: bool,
    ) -> usize {
        lane.run(context, until, budget, may_flip)
    }

    #[inline(always)]
    fn run_turn<W>(
        &mut self,
        work: W,
        _: impl Fn(&W) -> Option<Identity>,
        run: impl FnOnce(W) -> bool,
    ) -> bool {
        run(work)
    }
}

/// It goes by the system's clock. Work that panics has taken its time too.
impl Meter for Profiler {
    #[inline(always)]
    fn run_lane<C: ?Sized>(
        &mut self,
        lane: &Lane<C>,
        context: &mut C,
        until: u64,
        budget: usize,
        _: bool,
    ) -> usize {
        lane.run_timed(context, until, budget, |call, began| {
            let time = began.elapsed();
            self.record(&Identity::of_call(call), time);
        })
    }

    #[inline(always)]
    fn run_turn<W>(
        &mut self,
        work: W,
        identify: impl Fn(&W) -> Option<Identity>,
        run: impl FnOnce(W) -> bool,
    ) -> bool {
        // Finding the row first spares most work a copy of its name.
        let row = identify(&work).and_then(|identity| self.shortcut(&identity));
        let identity = if row.is_none() { identify(&work) } else { None };
        let began = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(work)));
        let time = began.elapsed();
        if let Some(row) = row {
            self.record_in(row, time);
        } else if let Some(identity) = identity {
            self.record(&identity, time);
        }
        outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
