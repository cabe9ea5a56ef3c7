//! Chains the tags of each owner, so that cancelling visits only that owner's calls.

use std::hint::unreachable_unchecked;
use std::num::NonZeroU32;
use std::ptr::NonNull;
use std::{iter, mem};

use super::buffer::Place;
use super::call::Owner;
use super::page::Page;
use super::record::{Tag, TagState, write_tag};
use crate::base::SpillVec;

/// The chains of all owners (rule 7).
#[derive(Default)]
pub(super) struct Owners {
    rows: SpillVec<OwnerRow>,
    /// Starts a list of the owners that have pushed for the next frame, so that a new frame visits
    /// only those.
    first_listed: Option<Owner>,
}

#[derive(Default)]
pub(super) struct OwnerRow {
    pub(super) now: TagChain,
    pub(super) next_frame: TagChain,
    is_listed: bool,
    next_listed: Option<Owner>,
}

impl OwnerRow {
    pub(super) fn is_empty(&self) -> bool {
        self.now.is_empty() && self.next_frame.is_empty()
    }
}

/// An owner's live tags, oldest first.
#[derive(Default)]
pub(super) struct TagChain {
    first: Option<NonNull<Tag>>,
    last: Option<NonNull<Tag>>,
    /// This tag of the chain and the older ones are about to be dropped.
    last_cancelled: Option<NonNull<Tag>>,
}

impl Owners {
    #[inline(always)]
    pub(super) fn row(&mut self, owner: Owner) -> Option<&mut OwnerRow> {
        self.rows.get_mut(owner.0 as usize)
    }

    #[inline(always)]
    pub(super) fn is_dense(&self, owner: Owner) -> bool {
        self.rows.is_dense(owner.0 as usize)
    }

    /// Makes sure that `owner` has a row.
    #[inline]
    pub(super) fn add(&mut self, owner: Owner) {
        self.rows.fill(owner.0 as usize);
    }

    /// Gives the chain that a new call of `owner` joins.
    #[inline(always)]
    pub(super) fn chain_to_push(
        &mut self,
        owner: Owner,
        next_frame: bool,
    ) -> Option<&mut TagChain> {
        let row = self.rows.get_mut(owner.0 as usize)?;
        if !next_frame {
            return Some(&mut row.now);
        }
        if !mem::replace(&mut row.is_listed, true) {
            row.next_listed = self.first_listed.replace(owner);
        }
        Some(&mut row.next_frame)
    }

    /// Puts each next-frame chain behind its owner's other one.
    ///
    /// # Safety
    /// Their tags, if any, have just moved behind all others in the lane.
    pub(super) unsafe fn start_frame(&mut self) {
        while let Some(row) =
            self.first_listed.and_then(|owner| self.rows.get_mut(owner.0 as usize))
        {
            (row.is_listed, self.first_listed) = (false, row.next_listed);
            let later = mem::take(&mut row.next_frame);
            if let Some(first) = later.first {
                // SAFETY: the caller vouches for the order.
                unsafe { row.now.attach(first) };
                row.now.last = later.last;
                row.now.last_cancelled = later.last_cancelled.or(row.now.last_cancelled);
            }
        }
    }

    /// Forgets the rows from `count` on, unless they are in use or their owner `exists`.
    pub(super) fn shrink_to(&mut self, count: usize, exists: impl Fn(Owner) -> bool) {
        self.rows.shrink_to(count, |at, row| {
            !row.is_empty() || row.is_listed || exists(Owner(at as u32))
        });
    }
}

/// A tag's offset in its page, and the next tag of its chain.
///
/// # Safety
/// `tag` is in a chain, and nothing else refers to it during `'a`.
#[inline]
unsafe fn links_of<'a>(tag: NonNull<Tag>) -> (NonZeroU32, &'a mut Option<NonNull<Tag>>) {
    crate::base::steps::count();
    // SAFETY: a chain holds only live tags, and none dangles (rule 7).
    unsafe {
        match &mut (*tag.as_ptr()).state {
            TagState::Live { offset, next, .. } => (*offset, next),
            TagState::Dead { .. } => unreachable_unchecked(),
        }
    }
}

impl TagChain {
    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    /// Writes a tag, and adds it to the chain.
    ///
    /// # Safety
    /// This is `owner`'s chain. The place is in the lane, behind the chain's tags. An entry with a tag
    /// that is in no chain starts there, or there is room for one that the caller completes at once.
    #[inline]
    pub(super) unsafe fn link(&mut self, owner: Owner, (page, at): Place) {
        // SAFETY: the caller vouches for the place, which is in a page and so not null.
        unsafe {
            write_tag(at, owner, page.distance_to(at));
            let tag = NonNull::new_unchecked(at.cast());
            self.attach(tag);
            self.last = Some(tag);
        }
    }

    /// Makes `tag` follow the last one. The caller then sets `last`.
    ///
    /// # Safety
    /// `tag` is a live tag of the same owner, behind this chain's.
    #[inline(always)]
    unsafe fn attach(&mut self, tag: NonNull<Tag>) {
        match self.first {
            // SAFETY: `last` is in the chain unless that is empty.
            Some(_) => unsafe { *links_of(self.last.unwrap_unchecked()).1 = Some(tag) },
            None => self.first = Some(tag),
        }
    }

    /// Unlinks the oldest tag to run it. False if it is cancelled, and stays.
    ///
    /// # Safety
    /// The oldest tag leads to `next`. If this gives true, the caller moves the read cursor past
    /// that tag before any user code runs (rule 7).
    #[inline(always)]
    pub(super) unsafe fn pass_first(&mut self, next: Option<NonNull<Tag>>) -> bool {
        let spared = self.last_cancelled.is_none();
        if spared {
            self.first = next;
        }
        spared
    }

    /// Marks all its calls as cancelled, and counts those that were not.
    #[inline]
    pub(super) fn cancel(&mut self) -> usize {
        // SAFETY: each tag is in this chain.
        let next = |&tag: &_| unsafe { *links_of(tag).1 };
        let newest = mem::replace(&mut self.last_cancelled, self.first.and(self.last));
        iter::successors(newest.as_ref().map_or(self.first, next), next).count()
    }

    /// Takes the oldest tag off the chain.
    ///
    /// # Safety
    /// The caller passes that tag or marks it dead before any user code runs (rule 7).
    #[inline]
    pub(super) unsafe fn unlink_first(&mut self) -> Option<Place> {
        let tag = self.first?;
        self.last_cancelled.take_if(|last| *last == tag);
        let at = tag.cast::<u8>();
        // SAFETY: the tag is in this chain, so the lane holds its page, and `link` set the offset.
        unsafe {
            let (offset, &mut next) = links_of(tag);
            self.first = next;
            Some((Page::at(at.sub(offset.get() as usize)), at.as_ptr()))
        }
    }

    /// # Safety
    /// As for `unlink_first`.
    #[inline]
    pub(super) unsafe fn unlink_cancelled(&mut self) -> Option<Place> {
        // SAFETY: the caller's promises are the same.
        if self.last_cancelled.is_some() { unsafe { self.unlink_first() } } else { None }
    }
}
