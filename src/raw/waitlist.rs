//! Lets blocked producers try for memory one at a time, in the order they came.
//!
//! Each waits in a seat on its own stack, so joining the line needs no memory, and ending a turn
//! wakes one thread rather than all.
//!
//! # Safety
//!
//! A seat is in the list only while `Waitlist::wait_for_turn` runs on its thread: a guard in that
//! function unlinks it before it goes, also on unwind. Its links are touched only under the lock.

use std::cell::Cell;
use std::iter;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sync::{Condvar, Deadline, Monitor, ThreadId};

pub(crate) struct Waitlist {
    line: Monitor<Seats>,
    /// What those in line wait for, in bytes or permits. It changes under the lock. `Relaxed` is enough: a
    /// stale figure only lets a newcomer pass, or makes it join an empty line.
    claimed: AtomicUsize,
}

/// A list of seats, oldest first. It is no longer than the number of threads, so walking it is cheap.
struct Seats {
    first: SeatLink,
}

type SeatLink = Cell<Option<NonNull<Seat>>>;

// SAFETY: seats are reached only under the lock that holds the line, and a `Condvar` is `Sync`.
unsafe impl Send for Seats {}

struct Seat {
    next: SeatLink,
    called: Condvar,
    thread: ThreadId,
    claim: usize,
}

impl Seats {
    fn iter(&self) -> impl Iterator<Item = &Seat> {
        // SAFETY: a linked seat is live, and cannot leave while the line is borrowed from its lock.
        let follow = |link: &SeatLink| link.get().map(|seat| unsafe { seat.as_ref() });
        iter::successors(follow(&self.first), move |seat| follow(&seat.next))
    }

    /// The link that holds `target`: one that leads to a seat in line, or the end for `None`.
    fn link_to(&self, target: Option<NonNull<Seat>>) -> &SeatLink {
        let mut links = iter::once(&self.first).chain(self.iter().map(|seat| &seat.next));
        links.find(|link| link.get() == target).expect("the seat is in line")
    }

    fn claimed(&self) -> usize {
        self.iter().fold(0, |sum, seat| sum.saturating_add(seat.claim))
    }
}

/// Takes a seat out of the line when it is dropped.
struct Seated<'a>(&'a Waitlist, &'a Seat);

impl Drop for Seated<'_> {
    fn drop(&mut self) {
        let Self(waitlist, seat) = *self;
        let line = waitlist.line.lock();
        let was_first = line.first.get() == Some(seat.into());
        line.link_to(Some(seat.into())).set(seat.next.get());
        waitlist.claimed.store(line.claimed(), Relaxed);
        if let Some(next) = line.iter().next().filter(|_| was_first) {
            waitlist.line.notify(&next.called);
        }
    }
}

impl Waitlist {
    pub(crate) fn new() -> Self {
        Self { line: Monitor::new(Seats { first: Cell::new(None) }), claimed: AtomicUsize::new(0) }
    }

    /// What a newcomer must leave for those in line.
    #[inline]
    pub(crate) fn claimed(&self) -> usize {
        self.claimed.load(Relaxed)
    }

    /// Joins the line for `claim`, and runs `turn` once all who came earlier have left.
    ///
    /// Gives `None` instead at `deadline`, or if `gives_up`. That runs under the lock, at the start
    /// and after each [`wake_all`](Self::wake_all).
    pub(crate) fn wait_for_turn<R>(
        &self,
        thread: ThreadId,
        claim: usize,
        deadline: Deadline,
        gives_up: impl Fn() -> bool,
        turn: impl FnOnce() -> R,
    ) -> Option<R> {
        let seat = Seat { next: Cell::new(None), called: Condvar::new(), thread, claim };
        // Declared before the lock's guard, so that it is dropped after it.
        let _seated;
        let mut line = self.line.lock_to_wait();
        line.link_to(None).set(Some(NonNull::from(&seat)));
        _seated = Seated(self, &seat);
        self.claimed.store(line.claimed(), Relaxed);
        // Threads are compared, so that a hook that pushes during a turn does not wait for itself.
        while line.iter().next().is_some_and(|first| first.thread != thread) {
            if gives_up() || deadline.has_passed() {
                return None;
            }
            line.wait_on(&seat.called, deadline);
        }
        drop(line);
        Some(turn())
    }

    pub(super) fn wake_all(&self) {
        self.line.lock().iter().for_each(|seat| self.line.notify(&seat.called));
    }
}

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use std::sync::Mutex;
    use std::sync::atomic::AtomicBool;
    use std::thread;

    use super::*;

    #[test]
    fn turns_go_by_arrival_even_if_one_leaves_from_the_middle() {
        let (waitlist, order) = (&Waitlist::new(), &Mutex::new(Vec::new()));
        let third_leaves = &AtomicBool::new(false);
        let join = |gives_up: &dyn Fn() -> bool, turn: &dyn Fn()| {
            waitlist.wait_for_turn(thread::current().id(), 1, Deadline::NEVER, gives_up, turn);
        };
        let until_in_line = |seats| {
            while waitlist.claimed() != seats {
                thread::yield_now();
            }
        };
        thread::scope(|threads| {
            // The others line up during this thread's turn.
            join(&|| false, &|| {
                for n in 1..=5 {
                    let gives_up = move || n == 3 && third_leaves.load(Relaxed);
                    threads.spawn(move || join(&gives_up, &|| order.lock().unwrap().push(n)));
                    until_in_line(1 + n);
                }
                third_leaves.store(true, Relaxed);
                waitlist.wake_all();
                until_in_line(5);
                // A thread never waits for itself.
                join(&|| false, &|| order.lock().unwrap().push(0));
            });
        });
        assert_eq!((&order.lock().unwrap()[..], waitlist.claimed()), (&[0, 1, 2, 4, 5][..], 0));
    }
}
