//! The buckets of a timing wheel.
//!
//! Time is cut into *ticks* of about 4 ms. Each level is a ring of buckets, and each bucket covers
//! one *span* of ticks. A ring starts at the span that holds the wheel's cursor.
//!
//! | Level | A span | The ring |
//! |---|--:|--:|
//! | 0 | 4 ms | 2.1 s |
//! | 1 | 2.1 s | 2.3 min |
//! | 2 | 2.3 min | 2.4 h |
//!
//! Level 0 is long because most waits in a game are short, and those then never move.
//!
//! Beside the levels lie the *runs*: sorted lists, which the search for the earliest item makes of
//! large buckets. Run `n` had about 2ⁿ items when it was made, and takes no new ones.
//! A bucket that is too large to sort at once goes to the *pile*, which feeds the runs bit by bit.

use std::array;
use std::cell::Cell;

use crate::collections::{InLine, Linked, List};

#[derive(Clone, Copy)]
pub(super) struct Level {
    /// A span has two to the power of this many ticks.
    pub(super) span_bits: u32,
    /// A power of two.
    buckets: u64,
    first_bucket: u64,
}

pub(super) const LEVELS: [Level; 3] = [
    Level { span_bits: 0, buckets: 512, first_bucket: 0 },
    Level { span_bits: 9, buckets: 64, first_bucket: 512 },
    Level { span_bits: 15, buckets: 64, first_bucket: 576 },
];
/// What lies beyond the levels is in a later span of this size than the cursor is.
pub(super) const FAR_SPAN_BITS: u32 = 21;
const FIRST_RUN: usize = 640;
const RUNS: usize = 32;
pub(super) const PILE: Bucket = Bucket((FIRST_RUN + RUNS) as u16);
const BUCKETS: usize = FIRST_RUN + RUNS + 1;
/// How many buckets are prefetched at once.
pub(super) const SIDE_BY_SIDE: usize = 6;

/// A bucket's number, counting through the levels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Bucket(pub(super) u16);

impl Level {
    #[inline(always)]
    pub(super) fn bucket(self, span: u64) -> Bucket {
        Bucket((self.first_bucket + (span & (self.buckets - 1))) as u16)
    }
}

impl Bucket {
    /// The lowest bucket for `tick`, which is not before `cursor`. `None` beyond the levels.
    #[inline(always)]
    pub(super) fn of(tick: u64, cursor: u64) -> Option<Self> {
        let on = |level: Level| {
            let span = tick >> level.span_bits;
            (span - (cursor >> level.span_bits) < level.buckets).then(|| level.bucket(span))
        };
        // A loop would copy the levels to the stack each time.
        let [near, middle, far] = LEVELS;
        on(near).or_else(|| on(middle)).or_else(|| on(far))
    }

    /// The run for `len` items, which are not none.
    pub(super) fn run_for(len: usize) -> Self {
        Self((FIRST_RUN + (len.ilog2() as usize).min(RUNS - 1)) as u16)
    }

    /// Its word in a mask, and its bit in that word.
    #[inline(always)]
    fn word_and_bit(self) -> (usize, u16) {
        (usize::from(self.0 / 64), self.0 % 64)
    }
}

pub(super) struct Levels<T: Linked<InLine>> {
    lists: [List<T, InLine>; BUCKETS],
    /// A bit for each bucket that holds anything.
    occupied: [Cell<u64>; BUCKETS.div_ceil(64)],
    /// A bit for each bucket whose first item need not be its earliest.
    shuffled: [Cell<u64>; BUCKETS.div_ceil(64)],
    /// No key in the pile is below the first or above the second.
    pub(super) pile_keys: Cell<(u128, u128)>,
}

impl<T: Linked<InLine>> Levels<T> {
    pub(super) fn new() -> Self {
        let (occupied, shuffled, pile_keys) = Default::default();
        Self { lists: array::from_fn(|_| List::default()), occupied, shuffled, pile_keys }
    }

    #[inline(always)]
    pub(super) fn list(&self, bucket: Bucket) -> &List<T, InLine> {
        &self.lists[usize::from(bucket.0)]
    }

    pub(super) fn all_lists(&self) -> &[List<T, InLine>] {
        &self.lists
    }

    pub(super) fn is_shuffled(&self, bucket: Bucket) -> bool {
        let (word, bit) = bucket.word_and_bit();
        self.shuffled[word].get() >> bit & 1 == 1
    }

    #[inline(always)]
    pub(super) fn note_push(&self, bucket: Bucket, is_out_of_order: bool) {
        let (word, bit) = bucket.word_and_bit();
        self.occupied[word].set(self.occupied[word].get() | 1 << bit);
        // No branch here, as the processor could not predict it.
        self.shuffled[word].set(self.shuffled[word].get() | u64::from(is_out_of_order) << bit);
    }

    #[inline(always)]
    pub(super) fn note_empty(&self, bucket: Bucket) {
        let (word, bit) = bucket.word_and_bit();
        self.occupied[word].set(self.occupied[word].get() & !(1 << bit));
        self.shuffled[word].set(self.shuffled[word].get() & !(1 << bit));
    }

    /// No item in the pile is due before this. `None` if it is empty.
    #[inline(always)]
    pub(super) fn pile_floor(&self) -> Option<u128> {
        (!self.list(PILE).is_empty()).then(|| self.pile_keys.get().0)
    }

    /// The runs that hold anything.
    #[inline(always)]
    pub(super) fn runs(&self) -> impl Iterator<Item = Bucket> + use<T> {
        let mut bits = self.occupied[FIRST_RUN / 64].get() as u32;
        std::iter::from_fn(move || {
            let run = (bits != 0).then(|| bits.trailing_zeros())?;
            bits &= bits - 1;
            Some(Bucket(FIRST_RUN as u16 + run as u16))
        })
    }

    /// Loads the first items of some occupied buckets into the cache, from `span` to tick `to`.
    #[inline(never)]
    pub(super) fn prefetch(&self, level: Level, span: u64, to: u64) {
        let spans = self.occupied_spans(level, span << level.span_bits, to);
        let mut lists = spans.map(|span| self.list(level.bucket(span)));
        List::prefetch_items::<SIDE_BY_SIDE>(array::from_fn(|_| lists.next()), 1024);
    }

    /// The spans of `level` that hold anything, from that of tick `from` to that of tick `to`.
    /// The ring starts at `from`.
    #[inline(always)]
    pub(super) fn occupied_spans(
        &self,
        level: Level,
        from: u64,
        to: u64,
    ) -> impl Iterator<Item = u64> {
        let mut span = from >> level.span_bits;
        let last = (to >> level.span_bits).min(span + level.buckets - 1);
        std::iter::from_fn(move || {
            while span <= last {
                let (word, bit) = level.bucket(span).word_and_bit();
                let bits = self.occupied[word].get() >> bit;
                if bits != 0 {
                    span += u64::from(bits.trailing_zeros()) + 1;
                    return Some(span - 1).filter(|&found| found <= last);
                }
                span += u64::from(64 - bit);
            }
            None
        })
    }
}
