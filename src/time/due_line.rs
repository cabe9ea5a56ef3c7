//! The timers and sleeps that are due, and wait for their turn. It needs no memory.
//!
//! What a step takes from the wheel is in order, and makes run 0. A wait that joins later may belong
//! anywhere. So it is merged into run 1, which after every eighth is merged into run 2, and so on.
//!
//! The front of run 0 may be *placed*: it has a place among the ready work, and stays ahead of all
//! that is not. The tickets of run 0 count up, so one number says how far that reaches.

use std::cell::Cell;
use std::iter;
use std::ops::RangeInclusive;

use super::wait::{Wait, WaitState};
use super::wheel::compare;
use crate::collections::{InLine, List};
use crate::raw::Shared;

const RUNS: usize = 7;

type SortedRun<S> = List<Wait<S>, InLine>;

pub(crate) struct DueLine<S> {
    runs: [SortedRun<S>; RUNS],
    /// A bit for each run that holds anything.
    used: Cell<u16>,
    /// How many have joined late. It wraps.
    inserted: Cell<u32>,
    /// The waits of run 0 with a ticket below this are placed.
    placed_below: Cell<u64>,
    next_serial: Cell<u64>,
}

impl<S> Default for DueLine<S> {
    fn default() -> Self {
        let (runs, used, inserted, placed_below, next_serial) = Default::default();
        Self { runs, used, inserted, placed_below, next_serial }
    }
}

impl<S> DueLine<S> {
    #[inline(always)]
    pub(super) fn take_serial(&self) -> u64 {
        self.next_serial.replace(self.next_serial.get() + 1)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.used.get() == 0
    }

    /// Adds waits that are in order. All that it holds already is placed.
    #[inline(always)]
    pub(super) fn append(&self, waits: impl Iterator<Item = Shared<Wait<S>>>) {
        for wait in waits {
            wait.state.set(WaitState::Due);
            wait.run.set(0);
            wait.ticket.set(self.take_serial());
            self.runs[0].push(&wait);
        }
        self.note_change(0);
    }

    #[inline(never)]
    pub(super) fn insert(&self, wait: &Shared<Wait<S>>) {
        wait.state.set(WaitState::Due);
        self.inserted.set(self.inserted.get().wrapping_add(1));
        let target = (1 + self.inserted.get().trailing_zeros() as usize / 3).min(RUNS - 1);
        let merged = SortedRun::default();
        merged.push(wait);
        (1..=target).for_each(|run| self.merge_into(&merged, run));
        for wait in merged.drain() {
            wait.run.set(target as u8);
            self.runs[target].push(&wait);
        }
        self.note_change(target);
    }

    /// Empties a run.
    fn merge_into(&self, sorted: &SortedRun<S>, run: usize) {
        if self.runs[run].is_empty() {
            return;
        }
        let mut ours = sorted.drain().peekable();
        for other in self.runs[run].drain() {
            iter::from_fn(|| ours.next_if(|it| compare(&**it, &other).is_lt()))
                .for_each(|it| sorted.push(&it));
            sorted.push(&other);
        }
        ours.for_each(|it| sorted.push(&it));
        self.note_change(run);
    }

    #[inline(always)]
    fn note_change(&self, run: usize) {
        self.used.set(self.used.get() & !(1 << run) | u16::from(!self.runs[run].is_empty()) << run);
    }

    #[inline]
    pub(super) fn remove(&self, wait: &Wait<S>) {
        self.runs[usize::from(wait.run.get())].remove(wait);
        self.note_change(wait.run.get().into());
    }

    /// The run whose first wait is next. It may be empty if all are.
    #[inline(always)]
    fn first_run(&self) -> usize {
        #[inline(never)]
        fn search<S>(line: &DueLine<S>) -> usize {
            let firsts = line.runs.iter().filter_map(List::first);
            let first = firsts
                .reduce(|a, b| if line.is_placed(&a) || compare(&*a, &b).is_le() { a } else { b });
            first.map_or(0, |it| it.run.get().into())
        }
        if self.used.get() <= 1 { 0 } else { search(self) }
    }

    /// `look` must not use the line.
    #[inline(always)]
    pub(super) fn peek<R>(&self, look: impl FnOnce(&Wait<S>) -> R) -> Option<R> {
        self.runs[self.first_run()].peek_first(look)
    }

    /// Takes the next wait out, if it is `wanted`. The caller changes its state.
    #[inline(always)]
    pub(super) fn pop_if(&self, wanted: impl FnOnce(&Wait<S>) -> bool) -> Option<Shared<Wait<S>>> {
        let run = self.first_run();
        let wait = self.runs[run].peek_first(wanted)?.then(|| self.runs[run].pop())??;
        if self.runs[run].is_empty() {
            self.used.set(self.used.get() & !(1 << run));
        }
        Some(wait)
    }

    #[inline(always)]
    pub(super) fn is_placed(&self, wait: &Wait<S>) -> bool {
        wait.ticket.get() < self.placed_below.get() && wait.run.get() == 0
    }

    /// The ticket of the next wait, if that is placed.
    #[inline]
    pub(crate) fn first_placed(&self) -> Option<u64> {
        self.runs[0].peek_first(|it| self.is_placed(it).then(|| it.ticket.get()))?
    }

    /// No placed wait has a ticket outside this range. `None` if none is placed.
    pub(crate) fn placed_tickets(&self) -> Option<RangeInclusive<u64>> {
        Some(
            self.first_placed()?
                ..=self.runs[0].last()?.ticket.get().min(self.placed_below.get() - 1),
        )
    }

    pub(crate) fn has_unplaced(&self) -> bool {
        self.used.get() > 1 || self.runs[0].last().is_some_and(|it| !self.is_placed(&it))
    }

    /// Places all its waits. Unless some joined late, it touches
    /// none, so a short flush stays short.
    pub(crate) fn place_all(&self) {
        if self.used.get() > 1 {
            let unplaced = SortedRun::default();
            for wait in self.runs[0].iter_behind(true, |it| self.is_placed(it)) {
                self.runs[0].remove(&wait);
                unplaced.push(&wait);
            }
            (1..RUNS).for_each(|run| self.merge_into(&unplaced, run));
            self.append(unplaced.drain());
        }
        self.placed_below.set(self.next_serial.get());
    }

    /// In no particular order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Shared<Wait<S>>> {
        self.runs.iter().flat_map(List::iter)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;
    use crate::time::wait::Arrival;

    #[test]
    fn it_agrees_with_two_sorted_lists() {
        let mut random = fastrand::Rng::with_seed(1);
        let line = DueLine::<()>::default();
        let (mut placed, mut rest) = (VecDeque::<Shared<Wait<()>>>::new(), VecDeque::new());
        let wait_for = |due| {
            let wait = Shared::new(Wait::new_sleep());
            wait.set_due((due, 0), 0, Arrival::Chained);
            wait.ticket.set(line.take_serial());
            wait
        };
        for _ in 0..20_000 {
            match random.u8(..200) {
                0 => {
                    placed.append(&mut rest);
                    line.place_all();
                    let last = line.placed_tickets().map(|it| *it.end());
                    assert_eq!(last, placed.back().map(|it| it.ticket.get()));
                    rest.extend((0..random.u128(..20)).map(|n| wait_for(2 * n)));
                    line.append(rest.iter().cloned());
                }
                1..95 => {
                    let wait = wait_for(random.u128(..50));
                    line.insert(&wait);
                    rest.insert(rest.partition_point(|it| it.due() <= wait.due()), wait);
                }
                95..120 => {
                    let list = if random.bool() { &mut placed } else { &mut rest };
                    list.remove(random.usize(..=list.len())).inspect(|wait| line.remove(wait));
                }
                _ => {
                    let first = placed.pop_front().or_else(|| rest.pop_front());
                    assert_eq!(
                        line.pop_if(|_| true).map(|it| it.address()),
                        first.map(|it| it.address())
                    );
                }
            }
            assert_eq!(line.first_placed(), placed.front().map(|it| it.ticket.get()));
            assert_eq!(line.has_unplaced(), !rest.is_empty());
            assert_eq!(line.is_empty(), placed.is_empty() && rest.is_empty());
        }
    }
}
