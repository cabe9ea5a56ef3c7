//! Items with stable indices, in small chunks so that one long-lived item pins little memory.

use std::ops::{Index, IndexMut};

use super::table::{Shrink, Table, next_capacity};
use crate::raw::EmptyBox;
use crate::spill::SpillVec;

const CHUNK: usize = u16::BITS as usize;
/// Ends the list of open chunks.
const NONE: u32 = u32::MAX;

type Slots<T> = [Option<T>; CHUNK];

struct Chunk<T> {
    slots: Option<Box<Slots<T>>>,
    /// One bit for each slot.
    occupied: u16,
    next_open: u32,
}

pub(crate) struct Arena<T> {
    chunks: SpillVec<Chunk<T>>,
    /// Starts the list of chunks that are not full. Those with memory come first.
    first_open: u32,
    allocated: usize,
    /// Chunks with memory and no item.
    idle: usize,
}

impl<T> Default for Arena<T> {
    fn default() -> Self {
        Self { chunks: SpillVec::default(), first_open: NONE, allocated: 0, idle: 0 }
    }
}

impl<T> Arena<T> {
    /// Adds the item made for its index. Allocates as `Box` does, unless `grow` was called first.
    #[inline]
    pub(crate) fn insert(&mut self, item: impl FnOnce(u32) -> T) -> u32 {
        if self.first_open == NONE {
            self.add_chunk();
        }
        let number = self.first_open;
        let chunk = self.chunks.get_mut(number as usize).expect("an open chunk exists");
        let slots = chunk.slots.get_or_insert_with(|| {
            (self.allocated, self.idle) = (self.allocated + 1, self.idle + 1);
            Box::new([const { None }; CHUNK])
        });
        let slot = chunk.occupied.trailing_ones() % CHUNK as u32;
        let index = number * CHUNK as u32 + slot;
        slots[slot as usize] = Some(item(index));
        self.idle -= usize::from(chunk.occupied == 0);
        chunk.occupied |= 1 << slot;
        if chunk.occupied == u16::MAX {
            self.first_open = chunk.next_open;
        }
        index
    }

    #[inline]
    pub(crate) fn remove(&mut self, index: u32) -> T {
        let (number, slot) = (index as usize / CHUNK, index as usize % CHUNK);
        let chunk = self.chunks.get_mut(number).expect("a live index");
        let item = chunk.slots.as_mut().and_then(|slots| slots[slot].take()).expect("a live index");
        if chunk.occupied == u16::MAX {
            (chunk.next_open, self.first_open) = (self.first_open, number as u32);
        }
        chunk.occupied &= !(1 << slot);
        self.idle += usize::from(chunk.occupied == 0);
        item
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        let chunk = self.chunks.get(index as usize / CHUNK)?;
        chunk.slots.as_ref()?[index as usize % CHUNK].as_ref()
    }

    /// Every index in use is below this.
    pub(crate) fn bound(&self) -> usize {
        self.chunks.len() * CHUNK
    }

    #[cold]
    fn add_chunk(&mut self) {
        assert!(self.bound() < NONE as usize - CHUNK, "indices have 32 bits");
        self.first_open = self.chunks.len() as u32;
        self.chunks.push(Chunk { slots: None, occupied: 0, next_open: NONE });
    }

    /// Frees the chunks that hold nothing, and lists the open ones anew.
    fn free_idle(&mut self) {
        self.chunks.trim(|_, chunk| chunk.occupied == 0);
        self.allocated -= std::mem::take(&mut self.idle);
        self.first_open = NONE;
        for is_empty in [true, false] {
            for number in (0..self.chunks.len()).rev() {
                let chunk = self.chunks.get_mut(number).expect("it is below the length");
                if (chunk.occupied == 0) == is_empty && chunk.occupied != u16::MAX {
                    chunk.slots.take_if(|_| is_empty);
                    (chunk.next_open, self.first_open) = (self.first_open, number as u32);
                }
            }
        }
    }

    /// The capacity that the list of chunks needs, if it has too little.
    #[inline]
    fn wanted_chunks(&self) -> Option<usize> {
        let is_full = self.first_open == NONE && self.chunks.len() >= self.chunks.capacity();
        is_full.then(|| next_capacity(self.chunks.len()))
    }
}

impl<T> Table for Arena<T> {
    fn bytes(&self) -> usize {
        self.allocated * size_of::<Slots<T>>() + self.chunks.capacity() * size_of::<Chunk<T>>()
    }

    #[inline]
    fn growth(&self) -> usize {
        let open = (self.first_open != NONE).then(|| self.chunks.get(self.first_open as usize));
        match open.flatten() {
            Some(Chunk { slots: Some(_), .. }) => 0,
            _ => size_of::<Slots<T>>() + self.wanted_chunks().unwrap_or(0) * size_of::<Chunk<T>>(),
        }
    }

    fn grow(&mut self) -> Option<()> {
        if let Some(capacity) = self.wanted_chunks() {
            self.chunks.reserve(capacity)?;
        }
        if self.first_open == NONE {
            self.add_chunk();
        }
        let chunk = self.chunks.get_mut(self.first_open as usize)?;
        if chunk.slots.is_none() {
            chunk.slots = Some(EmptyBox::new()?.fill([const { None }; CHUNK]));
            (self.allocated, self.idle) = (self.allocated + 1, self.idle + 1);
        }
        Some(())
    }

    fn shrink(&mut self, how: Shrink) {
        // Freeing visits every chunk, which a few idle ones are not worth.
        if how == Shrink::Fully || self.idle * 8 >= self.allocated {
            self.free_idle();
        }
        if how == Shrink::Fully || self.allocated == 0 {
            self.chunks.shrink_to_fit();
        }
    }
}

impl<T> Index<u32> for Arena<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        self.get(index).expect("a live index")
    }
}

impl<T> IndexMut<u32> for Arena<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        let slots = self.chunks.get_mut(index as usize / CHUNK).and_then(|it| it.slots.as_mut());
        slots.and_then(|slots| slots[index as usize % CHUNK].as_mut()).expect("a live index")
    }
}

#[cfg(test)]
mod tests {
    use super::super::table::check_growth;
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_pairs() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut arena, mut oracle) = (Arena::default(), Vec::new());
        for item in 0..6000 {
            let is_filling = item / 500 % 2 == 0;
            match random.u8(..40) {
                0 => arena.shrink(Shrink::Fully),
                1 => arena.shrink(Shrink::Idle { most: 1 }),
                roll if (roll < 30) == is_filling => {
                    if random.bool() {
                        check_growth(&mut arena);
                    }
                    oracle.push((arena.insert(|_| item), item));
                }
                _ if !oracle.is_empty() => {
                    let (index, item) = oracle.swap_remove(random.usize(..oracle.len()));
                    assert_eq!((arena.remove(index), arena.get(index)), (item, None));
                }
                _ => {}
            }
            assert!(oracle.iter().all(|&(index, item)| arena[index] == item));
            assert!(oracle.iter().all(|&(index, _)| (index as usize) < arena.bound()));
        }
        oracle.into_iter().for_each(|(index, _)| _ = arena.remove(index));
        arena.shrink(Shrink::Idle { most: 1 });
        assert_eq!(arena.bytes(), 0);
    }
}
