//! Puts a scope's timers and sleeps where they wait: in the wheel, or in the due line.

use std::time::Duration;

use super::rate::{NEVER, Nanos, deadline_after, to_duration};
use super::scope_clock::ScopeClock;
use super::step::MOST_LEEWAY;
use super::wait::{Arrival, Wait, WaitState};
use crate::raw::Shared;

/// `None` for no time, and above 136 years.
#[inline(always)]
fn short_nanos(delay: Duration) -> Option<u64> {
    let seconds = u64::from(u32::try_from(delay.as_secs()).ok()?);
    Some(seconds * 1_000_000_000 + u64::from(delay.subsec_nanos())).filter(|&nanos| nanos > 0)
}

impl<S> ScopeClock<S> {
    /// The deadline of a wait of this length that begins now.
    #[inline(always)]
    pub(crate) fn after(&self, delay: Duration) -> Nanos {
        let short = self.short_wait(delay).map(|(_, deadline)| deadline);
        short.unwrap_or_else(|| self.after_unusual(delay))
    }

    /// The base time and the deadline at which a wait ends, in the common case. At rate one, the
    /// delay is the same in base time.
    #[inline(always)]
    fn short_wait(&self, delay: Duration) -> Option<(u64, Nanos)> {
        let due = self.short_origin()?.checked_add(short_nanos(delay)?)?;
        Some((due, Nanos::from(due).wrapping_add_signed(-i128::from(self.lag.get()?))))
    }

    #[inline(never)]
    fn after_unusual(&self, delay: Duration) -> Nanos {
        let (origin, now) = (self.origin(), self.now());
        match delay.subsec_nanos() % 1000 {
            _ if delay.is_zero() => now,
            // A length that was rounded up has ended early, by the leeway. In a chain of such, that
            // must not add up to more than the leeway.
            1.. if origin > now => deadline_after(now, delay).max(origin + 1),
            _ => deadline_after(origin, delay),
        }
    }

    /// Whether a wait of this length that begins now may end without another step.
    #[inline(always)]
    pub(crate) fn chains(&self, delay: Duration) -> bool {
        self.is_carried() && !delay.is_zero()
    }

    /// Starts a timer that nothing else points to.
    #[inline(always)]
    pub(crate) fn start_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        match self.short_wait(delay).filter(|&(due, _)| self.is_beyond_step(due)) {
            Some((due, deadline)) => {
                self.fill_in(timer, deadline);
                self.hang_at(timer, (due.into(), 0), MOST_LEEWAY, Arrival::OnTime);
            }
            None => self.start_unusual_timer(timer, delay),
        }
        self.timers.push(timer);
    }

    #[inline(never)]
    fn start_unusual_timer(&self, timer: &mut Shared<Wait<S>>, delay: Duration) {
        self.fill_in(timer, self.after(delay));
        self.hang(timer, self.chains(delay));
    }

    pub(crate) fn time_left(&self, timer: &Wait<S>) -> Duration {
        to_duration(timer.deadline().saturating_sub(self.origin()))
    }

    /// Gives a waiting timer a new deadline, once the caller has taken it out of the ready queue.
    pub(crate) fn move_timer(&self, timer: &Shared<Wait<S>>, delay: Duration) {
        self.clock.unhang(timer);
        self.set_deadline(timer, self.after(delay));
        self.hang(timer, self.chains(delay));
    }

    /// The deadline has not had its turn. Unless the sleep `chains`, it waits for the next step.
    #[inline(always)]
    pub(crate) fn start_sleep(&self, deadline: Nanos, chains: bool) -> Shared<Wait<S>> {
        let mut sleep = self.clock.spare_sleep();
        self.fill_in(&mut sleep, deadline);
        let short_due = || u64::try_from(deadline).ok()?.checked_add_signed(self.lag.get()?);
        match short_due().filter(|&due| self.is_beyond_step(due)) {
            Some(due) => self.hang_at(&sleep, (due.into(), 0), MOST_LEEWAY, Arrival::OnTime),
            None => self.hang(&sleep, chains),
        }
        self.sleeps.push(&sleep);
        sleep
    }

    /// Ends a sleep, due or not. Its waker and sleeper must have been taken.
    #[inline(always)]
    pub(crate) fn end_sleep(&self, mut sleep: Shared<Wait<S>>) {
        self.clock.unhang(&sleep);
        self.sleeps.remove(&sleep);
        if sleep.get_mut().is_some() && !self.clock.is_stopped() {
            self.clock.spare_sleeps.push(sleep);
        }
    }

    /// Its pace has changed.
    pub(super) fn hang_anew(&self) {
        for wait in self.timers.iter().chain(self.sleeps.iter()) {
            match (wait.state.get(), self.is_paused()) {
                (WaitState::Pending, _) => {
                    self.clock.unhang(&wait);
                    self.hang(&wait, false);
                }
                (WaitState::Due, true) => {
                    self.clock.unhang(&wait);
                    wait.state.set(WaitState::Held);
                }
                (WaitState::Held, false) => {
                    wait.arrival.set(Arrival::Late);
                    self.clock.due.insert(&wait);
                }
                _ => {}
            }
        }
        if !self.sleeps.is_empty() {
            self.clock.make_room_for_sleeps();
        }
    }

    #[inline(always)]
    fn is_beyond_step(&self, due: u64) -> bool {
        Nanos::from(due) > self.clock.horizon(MOST_LEEWAY)
    }

    #[inline(always)]
    fn fill_in(&self, wait: &mut Shared<Wait<S>>, deadline: Nanos) {
        wait.get_mut().expect("a spare wait is not shared").owner = self.owner;
        self.set_deadline(wait, deadline);
    }

    #[inline(always)]
    fn set_deadline(&self, wait: &Wait<S>, deadline: Nanos) {
        wait.set_deadline(deadline, self.clock.due.take_serial());
        wait.state.set(WaitState::Pending);
    }

    /// Puts a wait in the clock, unless its time stands still.
    #[inline(never)]
    fn hang(&self, wait: &Shared<Wait<S>>, chains: bool) {
        let (deadline, now, leeway) = (wait.deadline(), self.now(), self.leeway.get());
        if self.is_paused() {
            return;
        }
        if wait.is_only_for_next_frame() {
            wait.set_due((0, 0), 0, Arrival::OnTime);
            self.clock.frame_sleeps.insert(wait, 0);
        } else if deadline == NEVER {
            // It hangs there only to be found when the queue is dropped.
            self.hang_at(wait, (NEVER, 0), leeway, Arrival::OnTime);
        } else if chains && deadline <= self.horizon() {
            let due = self.leg_that_reaches(deadline).reaches(deadline);
            wait.set_due(due.unwrap_or((self.clock.now(), 0)), leeway, Arrival::Chained);
            self.clock.due.insert(wait);
        } else if deadline <= now {
            let due = (self.clock.now(), (now - deadline).try_into().unwrap_or(u32::MAX));
            self.hang_at(
                wait,
                due,
                leeway,
                if deadline < now { Arrival::Late } else { Arrival::OnTime },
            );
        } else if let Some(due) = self.leg.get().reaches(deadline) {
            self.hang_at(wait, due, leeway, Arrival::OnTime);
        }
    }

    #[inline(always)]
    fn hang_at(&self, wait: &Shared<Wait<S>>, due: (Nanos, u32), leeway: u16, arrival: Arrival) {
        wait.set_due(due, leeway, arrival);
        self.clock.wheel.insert(wait, due.0);
    }
}
