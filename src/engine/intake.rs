//! Takes in other threads' calls, and wakes coroutines.

use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;

use super::state::{Engine, EngineLink};
use crate::base::FirstPanic;
use crate::coroutines::{CoroutineId, Waiter};
use crate::inbox::Inbox;
use crate::raw::ThreadBound;
use crate::ready::Ready;

impl<C: ?Sized> Engine<C> {
    /// Takes in what has been pushed or woken through the inbox. Whatever queues work on this thread
    /// does this first, and that is what keeps order across threads.
    #[inline(always)]
    pub(super) fn collect(&self) {
        if self.inbox.has_news() {
            self.collect_now();
        }
    }

    /// Takes the inbox's lock even if there is no news, and so waits out a push in progress.
    #[inline(never)]
    pub(super) fn collect_now(&self) {
        self.take_in(usize::MAX);
    }

    /// Like `collect`, but may stop once `most` coroutines are ready. Gives the number of wakes left.
    #[inline(always)]
    pub(super) fn collect_some(&self, most: usize) -> usize {
        if self.inbox.has_news() { self.take_in(most) } else { 0 }
    }

    #[inline(never)]
    fn take_in(&self, most: usize) -> usize {
        let (mut calls, position) = (self.intake.calls.borrow_mut(), self.next_position());
        let mut left = 0;
        let is_starved = self.inbox.collect(&mut calls, |ids| {
            let taken = self.wake_some(ids, most, position);
            left = ids.len() - taken;
            taken
        });
        self.lane.append(&mut calls);
        drop(calls);
        self.intake.received.set(self.intake.received.get() + (self.lane.end() - position));
        self.agenda.ask_for_arming();
        if is_starved {
            self.reclaim();
        }
        left
    }

    /// Gives the number of `ids` that it went through.
    #[inline(always)]
    fn wake_some(&self, ids: &[u32], most: usize, position: u64) -> usize {
        let (mut taken, mut ready) = (0, 0);
        for chunk in ids.chunks(64) {
            // So many do not fit the cache. Prefetching takes two fifths off shuffled wakes.
            if ids.len() > 4096 {
                self.coroutines.prefetch(chunk);
            }
            for woken in chunk.iter().filter_map(|&id| self.coroutines.get(CoroutineId(id))) {
                if woken.wake_handle().take_queued() {
                    ready += usize::from(most < usize::MAX && Ready::would_run(&woken));
                    self.ready.wake(woken, position);
                }
            }
            taken += chunk.len();
            if ready >= most {
                break;
            }
        }
        taken
    }

    /// Lines a waiter up at `position`, and gives the position for the next. The inbox has been collected.
    #[inline(always)]
    pub(super) fn wake(&self, waiter: Waiter, position: u64, panic: &mut FirstPanic) -> u64 {
        match waiter {
            Waiter::Coroutine(coroutine) => {
                self.ready.wake(coroutine, position);
                position
            }
            Waiter::Waker(waker) => self.wake_through(waker, panic),
        }
    }

    #[inline(never)]
    fn wake_through(&self, waker: Waker, panic: &mut FirstPanic) -> u64 {
        panic.catch(|| waker.wake());
        // It may lead to one of our coroutines, which must keep its place in the order.
        self.collect();
        self.next_position()
    }

    /// What a `Sender` holds of the queue.
    pub(crate) fn for_other_threads(self: &Rc<Self>) -> (Arc<Inbox<C>>, EngineLink<C>) {
        let bind = || ThreadBound::new(Rc::downgrade(self), self.inbox.flushing_thread());
        let link = self.intake.link.get_or_init(|| Arc::new(bind()));
        if self.root().is_closed() {
            link.take();
        }
        (self.inbox.clone(), link.clone())
    }
}
