//! Finds room for other threads' calls, and waits for it if they ask.

use std::mem;
use std::time::Duration;

use super::{Inbox, LockedInbox, NEWS, ScopeAccess};
use crate::raw::{Call, Origin, Owner, SendBuffer, cost_for, entry_size};
use crate::sync::Deadline;
use crate::values::{OomCause, OutOfMemory, PushError, Refuser, Shortage};

/// An allocator does not say when it has memory again, so a blocked producer asks it this often.
/// That is half of the promised 10 ms, as sleeps run late.
const RETRY: Duration = Duration::from_millis(5);

/// The locked inbox, with room for one call.
pub(crate) struct Room<'a, C: ?Sized + 'static> {
    inbox: &'a Inbox<C>,
    contents: LockedInbox<'a, C>,
    owner: Option<Owner>,
}

impl<C: ?Sized> Room<'_, C> {
    #[inline]
    pub(crate) fn write(mut self, call: impl Call<C> + Send, origin: Origin) {
        self.contents.calls.push(self.owner, call, origin);
        self.inbox.announce(self.contents);
    }
}

// A refusal always unlocks the inbox first, so the refused closure's destructor may push.
impl<C: ?Sized> Inbox<C> {
    /// Locks the inbox with room for a record.
    #[inline]
    pub(crate) fn room(
        &self,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<Room<'_, C>, PushError> {
        let mut contents = self.contents.lock();
        access.check()?;
        // Read after the lock's call, so that it need not be saved across that.
        let owner = access.owner();
        let size = entry_size(record_size, owner);
        // It goes round at most once. As a loop, it lets the compiler drop the write's own check.
        while !contents.calls.has_room(size) {
            contents = self.add_page(contents, access, size, 0, Deadline::NEVER)?;
        }
        Ok(Room { inbox: self, contents, owner })
    }

    /// Like `room`, but waits until `deadline` for memory, behind those who already wait.
    #[inline]
    pub(crate) fn room_within(
        &self,
        access: &ScopeAccess,
        record_size: usize,
        deadline: impl FnOnce() -> Deadline,
    ) -> Result<Room<'_, C>, PushError> {
        let size = entry_size(record_size, access.owner());
        let mut contents = self.contents.lock();
        access.check()?;
        if contents.calls.make_room(size, || self.pool.blocked.claimed()).is_err() {
            drop(contents);
            contents = self.wait_for_room(access, size, deadline())?;
        }
        Ok(Room { inbox: self, contents, owner: access.owner() })
    }

    /// Gives the error that `room` would give for a closed scope or the limit, but takes nothing.
    /// Ask before allocating for a call, as such a refusal must allocate nothing.
    pub(crate) fn check_room(
        &self,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<(), PushError> {
        let size = entry_size(record_size, access.owner());
        access.check()?;
        self.prefetch_locks();
        // Sparing the two locks takes about a tenth off a round trip.
        if self.pool.could_grow_for(size) {
            return Ok(());
        }
        let contents = self.contents.lock();
        let found =
            if contents.calls.has_room(size) { Ok(()) } else { self.pool.check_for_producer(size) };
        drop(contents);
        match found {
            Ok(()) | Err(Shortage::NeedsSlab | Shortage::InTransit) => Ok(()),
            Err(shortage) => self.relieve(shortage, access, size, Deadline::NEVER),
        }
    }

    /// Makes room for a record in a batch's own calls, as `room` does, and gives the record's owner.
    #[inline]
    pub(crate) fn make_room_in(
        &self,
        batch: &mut SendBuffer<C>,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<Option<Owner>, PushError> {
        let owner = access.owner();
        let size = entry_size(record_size, owner);
        access.check()?;
        while !batch.has_room(size) {
            self.add_page_to(batch, access, size)?;
        }
        Ok(owner)
    }

    /// Moves a batch's calls in. Needs no memory.
    pub(crate) fn submit(
        &self,
        batch: &mut SendBuffer<C>,
        access: &ScopeAccess,
    ) -> Result<(), PushError> {
        let mut contents = self.contents.lock();
        access.check()?;
        contents.calls.append(batch);
        self.announce(contents);
        Ok(())
    }

    #[cold]
    fn add_page_to(
        &self,
        batch: &mut SendBuffer<C>,
        access: &ScopeAccess,
        size: usize,
    ) -> Result<(), PushError> {
        while let Err(shortage) = batch.make_room(size, || 0) {
            self.relieve(shortage, access, size, Deadline::NEVER)?;
            access.check()?;
        }
        Ok(())
    }

    /// Makes room in the inbox, leaving `spared` bytes for other producers. The scope must have
    /// been found open under this lock.
    #[cold]
    fn add_page<'a>(
        &'a self,
        mut contents: LockedInbox<'a, C>,
        access: &ScopeAccess,
        size: usize,
        spared: usize,
        deadline: Deadline,
    ) -> Result<LockedInbox<'a, C>, PushError> {
        while let Err(shortage) = contents.calls.make_room(size, || spared) {
            drop(contents);
            self.relieve(shortage, access, size, deadline)?;
            contents = self.contents.lock();
            access.check()?;
        }
        Ok(contents)
    }

    /// Does what can be done about `shortage`, with no lock held. `Ok` means to try again.
    fn relieve(
        &self,
        shortage: Shortage,
        access: &ScopeAccess,
        size: usize,
        deadline: Deadline,
    ) -> Result<(), PushError> {
        let by_limit = || self.by_limit(cost_for(size));
        let (refusal, tables_may_help) = match shortage {
            Shortage::NeedsSlab => match self.pool.grow_for_producer(size) {
                Ok(()) => return Ok(()),
                // The tables come from the global allocator, so a page allocator gains nothing.
                Err(refusal) => (refusal, refusal.refuser != Refuser::PageAllocator),
            },
            // The memory is about to turn up. Only the flushing thread never waits for it.
            Shortage::InTransit if !self.thread.is_current() && !deadline.has_passed() => {
                let epoch = self.pool.epoch();
                access.check()?;
                self.pool.wait_for_transit(epoch, deadline);
                return Ok(());
            }
            Shortage::InTransit | Shortage::Reserved => (by_limit(), true),
            Shortage::Full => (by_limit(), false),
        };
        Err(self.refuse(refusal, tables_may_help))
    }

    /// The error for a producer that the limit has no room for.
    pub(super) fn by_limit(&self, requested: usize) -> OutOfMemory {
        let (in_use, limit) = (self.pool.usage.in_use(), self.pool.limit());
        let fits = requested <= limit.saturating_sub(in_use);
        let is_headroom = fits && self.pool.producer_limit < limit;
        let refuser = if is_headroom { Refuser::Headroom } else { Refuser::Limit };
        OutOfMemory::new(refuser, requested, in_use, limit)
    }

    pub(super) fn refuse(&self, refusal: OutOfMemory, tables_may_help: bool) -> PushError {
        if tables_may_help {
            // Only the flushing thread can free idle tables, so ask it to.
            let mut contents = self.contents.lock();
            contents.starved = true;
            self.change_flags(NEWS, 0);
        }
        refusal.into()
    }

    #[cold]
    fn wait_for_room(
        &self,
        access: &ScopeAccess,
        size: usize,
        deadline: Deadline,
    ) -> Result<LockedInbox<'_, C>, PushError> {
        let attempt = |spared, deadline| {
            let contents = self.contents.lock();
            access.check()?;
            self.add_page(contents, access, size, spared, deadline)
        };
        if self.thread.is_current() || !self.pool.could_hold(size) {
            return attempt(0, Deadline::NEVER);
        }
        let blocked = &self.pool.blocked;
        let claimed = blocked.claimed();
        let refusal = match attempt(claimed, deadline) {
            Err(PushError::OutOfMemory(refusal))
                if claimed > 0 && refusal.cause == OomCause::Limit =>
            {
                OutOfMemory { refuser: Refuser::Line, ..refusal }
            }
            Err(PushError::OutOfMemory(refusal)) => refusal,
            result => return result,
        };
        if deadline.has_passed() {
            return Err(refusal.into());
        }
        // The flushing thread looks for blocked producers without a lock, so it may overlook one
        // that has only just joined the line. That one therefore soon looks again by itself. Under
        // loom the look is never stale, and a timeout would only hide lost wakes.
        let mut is_new = !cfg!(callqueue_loom);
        let turn = || loop {
            let epoch = self.pool.epoch();
            match attempt(0, deadline) {
                Err(PushError::OutOfMemory(refusal)) if !deadline.has_passed() => {
                    self.wake_if_starved();
                    let polls = mem::take(&mut is_new) || refusal.cause == OomCause::Allocator;
                    self.pool.wait(epoch, if polls { deadline.or_after(RETRY) } else { deadline });
                }
                result => return result,
            }
        };
        let (thread, is_closed) = (self.thread.id_of_caller(), || access.check().is_err());
        blocked.wait_for_turn(thread, refusal.requested, deadline, is_closed, turn).unwrap_or_else(
            || {
                access.check()?;
                Err(refusal.into())
            },
        )
    }

    /// A sleeping loop must be woken to free its idle tables.
    fn wake_if_starved(&self) {
        let contents = self.contents.lock();
        if contents.starved {
            self.announce(contents);
        }
    }
}
