//! Counts the steps that the queue takes, so that tests can bound its work without a clock.

/// One visit to a block, a record, or a place in a table. It is nothing outside unit tests.
#[inline(always)]
pub(crate) fn count() {
    #[cfg(test)]
    tests::STEPS.set(tests::STEPS.get() + 1);
}

#[cfg(test)]
mod tests;
