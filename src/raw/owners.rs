//! Chains the tags of each owner, so that cancelling visits only that owner's calls.

use std::hint::unreachable_unchecked;
use std::iter;
use std::num::NonZeroU32;
use std::ptr::NonNull;

use super::buffer::Place;
use super::page::Page;
use super::record::{Owner, Tag, TagState, write_tag};

/// One chain for each owner (rule 7).
#[derive(Default)]
pub(super) struct Owners {
    chains: Vec<Chain>,
}

/// An owner's live tags, oldest first.
#[derive(Clone, Default)]
pub(super) struct Chain {
    first: Option<NonNull<Tag>>,
    last: Option<NonNull<Tag>>,
    /// How many of the oldest are about to be dropped.
    doomed: usize,
}

impl Owners {
    #[inline]
    pub(super) fn chain(&mut self, owner: Owner) -> Option<&mut Chain> {
        self.chains.get_mut(owner as usize)
    }

    /// Gives `owner`'s chain, and makes it if there is none.
    #[inline]
    pub(super) fn add(&mut self, owner: Owner) -> &mut Chain {
        if owner as usize >= self.chains.len() {
            self.chains.resize((owner as usize).saturating_add(1), Chain::default());
        }
        &mut self.chains[owner as usize]
    }

    /// Unlinks `owner`'s oldest tag to run it. False if it is doomed, and stays.
    ///
    /// # Safety
    /// `owner` has a tag, and the oldest leads to `next`. If this gives true, the caller moves the
    /// read cursor past that tag before any user code runs (rule 7).
    #[inline]
    pub(super) unsafe fn pass_first(&mut self, owner: Owner, next: Option<NonNull<Tag>>) -> bool {
        let chain = &mut self.chains[owner as usize];
        let spared = chain.doomed == 0;
        if spared {
            chain.first = next;
        }
        spared
    }

    /// Forgets the chains from `count` on, if they are empty.
    pub(super) fn shrink_to(&mut self, count: usize) {
        let busy = self.chains.iter().rposition(|chain| !chain.is_empty());
        self.chains.truncate(count.max(busy.map_or(0, |last| last + 1)));
        self.chains.shrink_to_fit();
    }
}

/// A tag's offset in its page, and the next tag of its chain.
///
/// # Safety
/// `tag` is in a chain, and nothing else refers to it during `'a`.
#[inline]
unsafe fn links_of<'a>(tag: NonNull<Tag>) -> (NonZeroU32, &'a mut Option<NonNull<Tag>>) {
    // SAFETY: a chain holds only live tags, and none dangles (rule 7).
    unsafe {
        match &mut (*tag.as_ptr()).state {
            TagState::Live { offset, next, .. } => (*offset, next),
            TagState::Dead { .. } => unreachable_unchecked(),
        }
    }
}

impl Chain {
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
        let tag = NonNull::new(at.cast());
        // SAFETY: the caller vouches for the place, and `last` is in the chain unless it is empty.
        unsafe {
            write_tag(at, owner, page.distance_to(at));
            match self.first {
                Some(_) => *links_of(self.last.unwrap_unchecked()).1 = tag,
                None => self.first = tag,
            }
        }
        self.last = tag;
    }

    /// Marks all its calls as doomed, and counts them.
    pub(super) fn doom(&mut self) -> usize {
        // SAFETY: each tag is in this chain.
        self.doomed = iter::successors(self.first, |&tag| unsafe { *links_of(tag).1 }).count();
        self.doomed
    }

    /// Takes the oldest tag off the chain. The caller must pass it or mark it dead.
    #[inline]
    pub(super) fn unlink_first(&mut self) -> Option<Place> {
        let tag = self.first?;
        self.doomed = self.doomed.saturating_sub(1);
        let at = tag.cast::<u8>();
        // SAFETY: the tag is in this chain, so the lane holds its page, and `link` set the offset.
        unsafe {
            let (offset, &mut next) = links_of(tag);
            self.first = next;
            Some((Page::at(at.sub(offset.get() as usize)), at.as_ptr()))
        }
    }

    pub(super) fn unlink_doomed(&mut self) -> Option<Place> {
        if self.doomed > 0 { self.unlink_first() } else { None }
    }
}
