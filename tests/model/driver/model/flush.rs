//! What the flush that is under way has run, and how much of that counts toward a runaway.

/// What a flush sets out to run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reach {
    #[default]
    All,
    /// What is ready, and the deadlines that have a place in that.
    OneRound,
    /// Only the coroutines that await its phase.
    Waiters,
}

#[derive(Default)]
pub struct Flush {
    pub reach: Reach,
    pub ran: usize,
    /// The work that neither waited at its start nor was a deadline's own.
    pub ran_late: usize,
    /// The part of that which the guard must count, and the part which it may.
    pub follow_ups: usize,
    pub follow_ups_and_cleanups: usize,
    /// Those two counts before the turn of a chained deadline, while that lasts.
    before_chained_turn: Option<(usize, usize)>,
}

impl Flush {
    pub fn new(reach: Reach) -> Self {
        Self { reach, ..Self::default() }
    }

    /// A clean-up that early work must wait for is not held back.
    pub fn count(&mut self, is_early: bool, is_cleanup: bool) {
        self.ran += 1;
        self.ran_late += usize::from(!is_early);
        self.follow_ups += usize::from(!is_early && !is_cleanup);
        self.follow_ups_and_cleanups += usize::from(!is_early);
    }

    /// What a chained deadline has caused is forgiven once it has ended.
    pub fn begin_turn(&mut self, is_chained: bool) {
        let counts = (self.follow_ups, self.follow_ups_and_cleanups);
        let counts = self.before_chained_turn.unwrap_or(counts);
        (self.follow_ups, self.follow_ups_and_cleanups) = counts;
        self.before_chained_turn = is_chained.then_some(counts);
    }

    pub fn count_afresh(&mut self) {
        *self = Self { ran: self.ran, ran_late: self.ran_late, ..Self::default() };
    }
}
