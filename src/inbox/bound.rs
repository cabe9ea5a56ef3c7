//! Bounds how many calls of a `BoundedSender` wait or run. Each holds a permit until it is over.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use super::{Inbox, Room, ScopeAccess};
use crate::raw::{Call, Pool, Waitlist};
use crate::sync::{AtomicUsize, Deadline, Relaxed};
use crate::values::PushError;

/// A producer sleeps until a permit comes back.
const AWAITED: usize = 1;
/// What each permit adds to the state.
const PERMIT: usize = 2;

#[repr(C)] // The state shares a cache line with the `Arc`'s count, as each call changes both.
pub(crate) struct Bound {
    /// The permits that are out, and `AWAITED`. A permit is released and acquired, which puts the
    /// end of one call before the acceptance of the next. Every change is a read-modify-write, so
    /// either a permit sees the sleeper, or the sleeper sees that permit's return.
    state: AtomicUsize,
    calls: usize,
    /// Its producers sleep where those that wait for memory do, so a close releases both.
    pool: Arc<Pool>,
    blocked: Waitlist,
}

pub(crate) struct Permit(Arc<Bound>);

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if self.0.state.fetch_sub(PERMIT, Release) & AWAITED != 0 {
            self.0.state.fetch_and(!AWAITED, Relaxed);
            self.0.pool.refund(0); // Lets them try again.
        }
    }
}

/// The fields' order frees what a cancelled call owns before another can take its place.
pub(crate) struct Permitted<F> {
    pub(crate) call: F,
    pub(crate) permit: Permit,
}

impl<C: ?Sized, F: FnOnce(&mut C) + 'static> Call<C> for Permitted<F> {
    type Leftover = Permit;

    #[inline]
    fn call(self, context: &mut C) -> Permit {
        (self.call)(context);
        self.permit
    }

    fn name() -> &'static str {
        std::any::type_name::<F>()
    }
}

impl Bound {
    pub(crate) fn calls(&self) -> usize {
        self.calls
    }

    /// A permit, if that leaves `spared` for other producers.
    #[inline]
    fn take(self: &Arc<Self>, spared: usize) -> Option<Permit> {
        let one_more = |state| self.has_room(state, spared).then_some(state + PERMIT);
        self.state.fetch_update(Acquire, Relaxed, one_more).ok().map(|_| Permit(self.clone()))
    }

    #[inline]
    fn has_room(&self, state: usize, spared: usize) -> bool {
        state / PERMIT + spared < self.calls
    }

    /// Sleeps until there is a permit, the scope closes, or `deadline`.
    fn wait(self: &Arc<Self>, access: &ScopeAccess, deadline: Deadline) -> Option<Permit> {
        loop {
            let epoch = self.pool.epoch();
            access.check().ok()?;
            let permit = self.take(0);
            if permit.is_some() || deadline.has_passed() {
                return permit;
            }
            if !self.has_room(self.state.fetch_or(AWAITED, Relaxed), 0) {
                self.pool.wait(epoch, deadline);
            }
        }
    }
}

impl<C: ?Sized> Inbox<C> {
    pub(crate) fn new_bound(&self, calls: usize) -> Arc<Bound> {
        let (pool, blocked) = (self.pool.clone(), (self.new_waitlist)());
        Arc::new(Bound { state: AtomicUsize::new(0), calls, pool, blocked })
    }

    /// Like [`room`](Self::room), with a permit.
    #[inline]
    pub(crate) fn bounded_room(
        &self,
        bound: &Arc<Bound>,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<(Room<'_, C>, Permit), PushError> {
        let permit = bound.take(0).ok_or_else(|| refusal(access))?;
        Ok((self.room(access, record_size)?, permit))
    }

    /// Like `bounded_room`, but waits up to `timeout` in all, behind those who already wait.
    #[inline]
    pub(crate) fn bounded_room_within(
        &self,
        bound: &Arc<Bound>,
        access: &ScopeAccess,
        record_size: usize,
        timeout: Duration,
    ) -> Result<(Room<'_, C>, Permit), PushError> {
        // The clock is read only by a push that has to wait.
        let mut began = None;
        let mut deadline = || *began.get_or_insert_with(|| Deadline::after(timeout));
        let permit = bound.take(bound.blocked.claimed());
        let permit = permit.or_else(|| self.wait_for_permit(bound, access, deadline()));
        let permit = permit.ok_or_else(|| refusal(access))?;
        Ok((self.room_within(access, record_size, deadline)?, permit))
    }

    #[cold]
    fn wait_for_permit(
        &self,
        bound: &Arc<Bound>,
        access: &ScopeAccess,
        deadline: Deadline,
    ) -> Option<Permit> {
        if self.thread.is_current() {
            return bound.take(0);
        }
        // A flush that is under way returns permits sooner than a sleeper could be woken.
        let has_room = || bound.has_room(bound.state.load(Relaxed), bound.blocked.claimed());
        let is_closed = || access.check().is_err();
        self.contents.spin_until(deadline, || has_room() || is_closed());
        // Only the first in line hears of a close. It then leaves, and so does each in its turn.
        bound.take(bound.blocked.claimed()).or_else(|| {
            let (thread, turn) = (self.thread.id_of_caller(), || bound.wait(access, deadline));
            bound.blocked.wait_for_turn(thread, 1, deadline, is_closed, turn)?
        })
    }
}

/// Why there was no permit. A closed scope comes first, as trying again would be in vain.
fn refusal(access: &ScopeAccess) -> PushError {
    access.check().err().unwrap_or(PushError::Full)
}
