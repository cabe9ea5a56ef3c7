//! Chains the tags of each owner, so that cancelling visits only that owner's calls.

use std::ptr::NonNull;

use super::buffer::Place;
use super::page::Page;
use super::record::{Owner, Tag, TagState};

/// One chain for each owner (rule 7).
#[derive(Default)]
pub(super) struct Owners {
    chains: Vec<Chain>,
}

#[derive(Clone, Default)]
struct Chain {
    first: Option<NonNull<Tag>>,
    /// Meaningful only while there is a first.
    last: Option<NonNull<Tag>>,
    len: usize,
    /// How many of the oldest are about to be dropped.
    doomed: usize,
}

impl Owners {
    /// Makes `owner`'s chain now, so that a push need not allocate.
    #[cold]
    pub(super) fn add(&mut self, owner: Owner) {
        let len = self.chains.len().max((owner as usize).saturating_add(1));
        self.chains.resize(len, Chain::default());
    }

    /// Forgets the chains from `count` on, if they are empty.
    pub(super) fn shrink_to(&mut self, count: usize) {
        let busy = self.chains.iter().rposition(|chain| chain.len > 0).map_or(0, |last| last + 1);
        self.chains.truncate(count.max(busy));
        self.chains.shrink_to_fit();
    }

    pub(super) fn len(&self, owner: Owner) -> usize {
        self.chains.get(owner as usize).map_or(0, |chain| chain.len)
    }

    /// Marks all of `owner`'s calls so far as doomed, and counts them.
    pub(super) fn doom(&mut self, owner: Owner) -> usize {
        self.chains.get_mut(owner as usize).map_or(0, |chain| {
            chain.doomed = chain.len;
            chain.len
        })
    }

    #[inline]
    pub(super) fn is_doomed(&self, owner: Owner) -> bool {
        self.chains.get(owner as usize).is_some_and(|chain| chain.doomed > 0)
    }

    /// # Safety
    /// `owner`'s newest live tag in the lane is at `place`, and in no chain yet.
    #[inline]
    pub(super) unsafe fn link(&mut self, owner: Owner, (page, at): Place) {
        if owner as usize >= self.chains.len() {
            self.add(owner);
        }
        let chain = &mut self.chains[owner as usize];
        let tag = NonNull::new(at.cast::<Tag>());
        // This fits: a large page has its one entry at offset 0.
        let offset = page.offset_of(at) as u16;
        // SAFETY: the caller vouches for the tag.
        unsafe { (*at.cast::<Tag>()).state = TagState::Live { owner, offset, next: None } };
        match chain.first.and(chain.last) {
            None => chain.first = tag,
            Some(last) => {
                // SAFETY: no chain dangles (rule 7).
                if let TagState::Live { next, .. } = unsafe { &mut (*last.as_ptr()).state } {
                    *next = tag;
                }
            }
        }
        chain.last = tag;
        chain.len += 1;
    }

    /// Takes `owner`'s oldest tag off its chain. The caller must pass it or mark it dead.
    #[inline]
    pub(super) fn unlink_first(&mut self, owner: Owner) -> Option<Place> {
        let chain = self.chains.get_mut(owner as usize)?;
        let tag = chain.first?;
        // SAFETY: no chain dangles (rule 7).
        let TagState::Live { offset, next, .. } = (unsafe { tag.as_ref().state }) else {
            unreachable!("a chain holds only live tags");
        };
        chain.first = next;
        chain.len -= 1;
        chain.doomed = chain.doomed.saturating_sub(1);
        let at = tag.as_ptr().cast::<u8>();
        // SAFETY: `link` measured the offset, and the lane still holds the page (rule 7).
        Some((unsafe { Page::starting_at(at.sub(offset.into())) }, at))
    }
}
