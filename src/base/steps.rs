//! Counts the steps that the queue takes, so that tests can bound its work without a clock.

#[cfg(test)]
thread_local! {
    pub(crate) static STEPS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// One visit to a block, a record, or a place in a table. It is nothing outside unit tests.
#[inline(always)]
pub(crate) fn count() {
    #[cfg(test)]
    STEPS.set(STEPS.get() + 1);
}
