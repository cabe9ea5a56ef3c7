//! Finds room for other threads' calls, and waits for it if they ask.

use std::time::Duration;

use super::{Inbox, Locked, NEWS, ScopeAccess};
use crate::call::{Call, Origin};
use crate::error::{OutOfMemory, PushError};
use crate::raw::{Owner, SendBuffer, entry_size};
use crate::sync::{Deadline, Relaxed};

/// The locked inbox, with room for one call.
pub(crate) struct Room<'a, C: ?Sized + 'static> {
    inbox: &'a Inbox<C>,
    contents: Locked<'a, C>,
    owner: Option<Owner>,
}

impl<C: ?Sized> Room<'_, C> {
    #[inline]
    pub(crate) fn write(mut self, call: impl Call<C> + Send, origin: Origin) {
        self.contents.calls.push(self.owner, call, origin);
        self.inbox.announce(self.contents);
    }
}

impl<C: ?Sized> Inbox<C> {
    /// Locks the inbox with room for a record. A refusal unlocks it before any closure is dropped.
    #[inline]
    pub(crate) fn room(
        &self,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<Room<'_, C>, PushError> {
        let mut contents = self.contents.lock();
        access.check()?;
        let room = contents.calls.make_room(entry_size(record_size, access.owner()));
        room.inspect_err(|&refusal| _ = self.note_refusal(&mut contents, refusal))?;
        Ok(Room { inbox: self, contents, owner: access.owner() })
    }

    pub(crate) fn room_within(
        &self,
        access: &ScopeAccess,
        record_size: usize,
        timeout: Duration,
    ) -> Result<Room<'_, C>, PushError> {
        let first = self.room(access, record_size);
        if first.is_ok()
            || self.thread.is_current()
            || !self.pool.could_hold(entry_size(record_size, access.owner()))
        {
            return first;
        }
        let deadline = Deadline::after(timeout);
        loop {
            let epoch = self.pool.epoch();
            match self.room(access, record_size) {
                Err(PushError::OutOfMemory(refusal)) if !deadline.has_passed() => {
                    // A sleeping loop must be woken to free its idle tables.
                    let mut contents = self.contents.lock();
                    if self.note_refusal(&mut contents, refusal) {
                        self.announce(contents);
                    } else {
                        drop(contents);
                    }
                    self.pool.wait(epoch, deadline);
                }
                result => return result,
            }
        }
    }

    #[inline]
    pub(crate) fn make_room_in(
        &self,
        batch: &mut SendBuffer<C>,
        access: &ScopeAccess,
        record_size: usize,
    ) -> Result<(), PushError> {
        access.check()?;
        let room = batch.make_room(entry_size(record_size, access.owner()));
        Ok(room.inspect_err(|&refusal| _ = self.note_refusal(&mut self.contents.lock(), refusal))?)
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

    /// Asks for the idle job tables to be freed, if that might have avoided `refusal`. Only the
    /// flushing thread can do that. Says whether it asked.
    #[cold]
    fn note_refusal(&self, contents: &mut Locked<'_, C>, refusal: OutOfMemory) -> bool {
        let may_help = refusal.requested <= refusal.limit.saturating_sub(refusal.in_use);
        if may_help {
            contents.starved = true;
            self.flags.store(self.settings | NEWS, Relaxed);
        }
        may_help
    }
}
