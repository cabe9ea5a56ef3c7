//! Items with stable indices, in small chunks so that one long-lived item pins little memory.

use std::ops::{Index, IndexMut};

use super::{growth, next_capacity};
use crate::raw::{EmptyBox, prefetch};

const CHUNK: usize = u8::BITS as usize;

type Slots<T> = [Option<T>; CHUNK];

struct Chunk<T> {
    slots: Option<Box<Slots<T>>>,
    /// One bit for each slot.
    occupied: u8,
}

pub(crate) struct Arena<T> {
    chunks: Vec<Chunk<T>>,
    /// The chunks that are not full, those with memory last. Has room for every chunk.
    open: Vec<u32>,
    allocated: usize,
    /// Chunks with memory and no item.
    idle: usize,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), open: Vec::new(), allocated: 0, idle: 0 }
    }
}

impl<T> Arena<T> {
    /// What one item takes.
    pub(crate) const SLOT_BYTES: usize = size_of::<Option<T>>();

    /// Adds the item made for its index. Allocates as `Box` does, unless `grow` was called first.
    #[inline]
    pub(crate) fn insert(&mut self, item: impl FnOnce(u32) -> T) -> u32 {
        if self.grow().is_none() {
            std::alloc::handle_alloc_error(std::alloc::Layout::new::<Slots<T>>());
        }
        let number = *self.open.last().expect("`grow` left an open chunk");
        let chunk = &mut self.chunks[number as usize];
        let slot = chunk.occupied.trailing_ones();
        let index = number * CHUNK as u32 + slot;
        chunk.slots.as_mut().expect("`grow` gave it memory")[slot as usize] = Some(item(index));
        self.idle -= usize::from(chunk.occupied == 0);
        chunk.occupied |= 1 << slot;
        if chunk.occupied == u8::MAX {
            self.open.pop();
        }
        index
    }

    pub(crate) fn remove(&mut self, index: u32) -> T {
        let (number, slot) = (index as usize / CHUNK, index as usize % CHUNK);
        let chunk = &mut self.chunks[number];
        let item = chunk.slots.as_mut().and_then(|slots| slots[slot].take()).expect("a live index");
        if chunk.occupied == u8::MAX {
            self.open.push(number as u32);
        }
        chunk.occupied &= !(1 << slot);
        self.idle += usize::from(chunk.occupied == 0);
        item
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let chunk = self.chunks.get(index as usize / CHUNK)?;
        chunk.slots.as_ref()?[index as usize % CHUNK].as_ref()
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, index: u32) -> Option<&mut T> {
        let chunk = self.chunks.get_mut(index as usize / CHUNK)?;
        chunk.slots.as_mut()?[index as usize % CHUNK].as_mut()
    }

    /// Fetches a slot into the cache, without reading it.
    pub(crate) fn prefetch(&self, index: u32) {
        if let Some(Chunk { slots: Some(slots), .. }) = self.chunks.get(index as usize / CHUNK) {
            prefetch(&slots[index as usize % CHUNK], 3);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flat_map(|chunk| &chunk.slots).flat_map(|slots| slots.iter().flatten())
    }

    /// Every index in use is below this.
    pub(crate) fn bound(&self) -> usize {
        self.chunks.len() * CHUNK
    }

    /// What `free_idle` would free, at least.
    #[inline]
    pub(crate) fn idle_bytes(&self) -> usize {
        self.idle * size_of::<Slots<T>>()
    }

    /// Frees the chunks that hold nothing. Never allocates.
    pub(crate) fn free_idle(&mut self) {
        if self.idle == self.allocated {
            *self = Self::default();
        } else if self.idle > 0 {
            for chunk in self.chunks.iter_mut().filter(|chunk| chunk.occupied == 0) {
                chunk.slots = None;
            }
            self.allocated -= std::mem::take(&mut self.idle);
            while self.chunks.last().is_some_and(|chunk| chunk.slots.is_none()) {
                self.chunks.pop();
            }
            let chunks = &self.chunks;
            self.open.retain(|&number| (number as usize) < chunks.len());
            self.open.sort_unstable_by_key(|&n| (chunks[n as usize].slots.is_some(), !n));
        }
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.free_idle();
        self.chunks.shrink_to_fit();
        self.open.shrink_to(self.chunks.capacity());
    }

    fn add_chunk(&mut self) -> Option<()> {
        let len = self.chunks.len();
        // Indices are 32 bits, and the highest means "none" in a link.
        u32::try_from((len + 1).checked_mul(CHUNK)?).ok()?;
        if len == self.chunks.capacity() {
            self.open.try_reserve_exact(next_capacity(len)).ok()?;
            self.chunks.try_reserve_exact(next_capacity(len) - len).ok()?;
        }
        self.chunks.push(Chunk { slots: None, occupied: 0 });
        self.open.push(len as u32);
        Some(())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.allocated * size_of::<Slots<T>>()
            + self.chunks.capacity() * size_of::<Chunk<T>>()
            + self.open.capacity() * size_of::<u32>()
    }

    pub(crate) fn growth(&self) -> usize {
        let (len, capacity) = (self.chunks.len(), self.chunks.capacity());
        match self.open.last() {
            Some(&number) if self.chunks[number as usize].slots.is_some() => 0,
            Some(_) => size_of::<Slots<T>>(),
            None => {
                size_of::<Slots<T>>()
                    + growth::<Chunk<T>>(len, capacity)
                    + growth::<u32>(len, capacity)
            }
        }
    }

    #[inline]
    pub(crate) fn grow(&mut self) -> Option<()> {
        if self.open.is_empty() {
            self.add_chunk()?;
        }
        let chunk = &mut self.chunks[*self.open.last()? as usize];
        if chunk.slots.is_none() {
            chunk.slots = Some(EmptyBox::new()?.fill([const { None }; CHUNK]));
            self.allocated += 1;
            self.idle += 1;
        }
        Some(())
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("a live index")
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        self.get_mut(index).expect("a live index")
    }
}
