//! Allocates slabs, bumps pages out of them, and frees them.
//!
//! A `Bump` frees only as a whole, so each slab has its own, of a fixed size.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use bumpalo::Bump;

use super::boxed::EmptyBox;
use super::page::{BUMP_OVERHEAD, PAGE_BYTES, Page, PageHeader};
use crate::values::PageAllocator;

pub(super) const MAX_SLAB_PAGES: usize = 16;

/// What a slab holds.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// What each of its pages counts against the limit.
    pub(super) cost: usize,
    pub(super) pages: usize,
    /// Whether it lies in the headroom, where only the flushing thread may take pages.
    pub(super) is_headroom: bool,
}

impl Shape {
    pub(super) fn bytes(self) -> usize {
        self.cost * self.pages
    }

    /// The distance between its pages.
    fn stride(self) -> usize {
        self.cost - BUMP_OVERHEAD
    }

    /// What a page allocator is asked for. `None` if the slab would be too large.
    fn layout(self) -> Option<Layout> {
        let size = self.cost.checked_mul(self.pages)?;
        // Tags hold 32-bit offsets. The margin is for bumpalo's rounding, which panics on overflow.
        i32::try_from(size.checked_add(2 * PAGE_BYTES)?).ok()?;
        Layout::from_size_align(size, align_of::<PageHeader>()).ok()
    }
}

enum Backing {
    Bump(Bump),
    /// A block from the page allocator.
    Custom(NonNull<u8>),
}

/// One allocation, which pages of one cost are bumped out of, from the top down.
///
/// Only the idle list that it was added to looks inside. Its fields are narrow, because a slab of
/// one page must add under 1% to that page.
pub(super) struct Slab {
    memory: Backing,
    /// The page that was bumped last. The earlier ones follow it without gaps.
    newest: Cell<Option<NonNull<u8>>>,
    cost: u32,
    pages: u8,
    bumped: Cell<u8>,
    /// How many of its pages buffers hold.
    held: Cell<u8>,
    is_headroom: bool,
}

impl Slab {
    #[inline]
    pub(super) fn shape(&self) -> Shape {
        Shape { cost: self.cost as usize, pages: self.pages.into(), is_headroom: self.is_headroom }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.held.get() == 0
    }

    pub(super) fn note_taken(&self) {
        self.held.set(self.held.get() + 1);
    }

    /// # Safety
    /// One of its pages has just become idle. The slab may be freed once all have (rule 1).
    pub(super) unsafe fn note_returned(&self) {
        self.held.set(self.held.get() - 1);
    }

    /// Whether `page` was bumped last, and more can follow.
    pub(super) fn has_more_after(&self, page: Page) -> bool {
        self.bumped.get() < self.pages && self.bumped_pages().next() == Some(page)
    }

    pub(super) fn bumped_pages(&self) -> impl Iterator<Item = Page> + use<> {
        let (stride, bumped) = (self.shape().stride(), usize::from(self.bumped.get()));
        self.newest.get().into_iter().flat_map(move |newest| {
            // SAFETY: `bump` put a page at each of these places.
            (0..bumped).map(move |index| unsafe { Page::at(newest.add(index * stride)) })
        })
    }

    /// Makes the slab's next page, if it has one left. This never calls an allocator.
    ///
    /// # Safety
    /// `slab` came from `SlabSource::allocate`, is not yet freed, and no other thread is using it.
    pub(super) unsafe fn bump(slab: NonNull<Self>) -> Option<Page> {
        // SAFETY: the caller vouches for it.
        let this = unsafe { slab.as_ref() };
        let (shape, bumped) = (this.shape(), this.bumped.get());
        let index = shape.pages.checked_sub(usize::from(bumped) + 1)?;
        let memory = match &this.memory {
            Backing::Bump(bump) => {
                let layout =
                    Layout::from_size_align(shape.stride(), align_of::<PageHeader>()).ok()?;
                bump.try_alloc_layout(layout).ok()?
            }
            // SAFETY: the block has room for `pages` pages, and `index` is less than that.
            Backing::Custom(block) => unsafe { block.add(index * shape.stride()) },
        };
        let end = memory.addr().get() + shape.stride();
        assert!(
            this.newest.get().is_none_or(|last| last.addr().get() == end),
            "pages have no gaps"
        );
        this.newest.set(Some(memory));
        this.bumped.set(bumped + 1);
        // SAFETY: these are `stride` unused bytes of the slab, and `stride` keeps the alignment.
        Some(unsafe { Page::new(memory, slab, shape.cost) })
    }
}

/// Where a pool's slabs come from. Both its methods call allocators, so hold no lock meanwhile.
pub(super) struct SlabSource {
    allocator: Option<PageAllocator>,
    // A `Bump` must be dropped by the library that made it.
    allocate: fn(&Self, Shape) -> Option<Page>,
    free: unsafe fn(&Self, Box<Slab>),
}

impl SlabSource {
    pub(super) fn new(allocator: Option<PageAllocator>) -> Self {
        Self { allocator, allocate: allocate_slab, free: free_slab }
    }

    pub(super) fn is_custom(&self) -> bool {
        self.allocator.is_some()
    }

    /// A new slab, as its first page. `None` if an allocator refuses.
    pub(super) fn allocate(&self, shape: Shape) -> Option<Page> {
        (self.allocate)(self, shape)
    }

    /// # Safety
    /// `slab` came from this source, and nothing points to it or its pages any more.
    pub(super) unsafe fn free(&self, slab: NonNull<Slab>) {
        // SAFETY: `allocate_slab` leaked this box, and the caller gives it up.
        unsafe { (self.free)(self, Box::from_raw(slab.as_ptr())) };
    }
}

fn allocate_slab(source: &SlabSource, shape: Shape) -> Option<Page> {
    assert!(shape.cost >= PAGE_BYTES && (1..=MAX_SLAB_PAGES).contains(&shape.pages));
    let layout = shape.layout()?;
    // The box comes first, as it is freed without ceremony if the slab is refused.
    let empty = EmptyBox::new()?;
    let memory = match &source.allocator {
        // SAFETY: the size is not zero.
        Some(allocator) => Backing::Custom(NonNull::new(unsafe { allocator.alloc(layout) })?),
        None => Backing::Bump(fixed_bump(shape.stride() * shape.pages)?),
    };
    let slab = NonNull::from(Box::leak(empty.fill(Slab {
        memory,
        newest: Cell::new(None),
        cost: shape.cost as u32,
        pages: shape.pages as u8,
        bumped: Cell::new(0),
        held: Cell::new(0),
        is_headroom: shape.is_headroom,
    })));
    // SAFETY: the slab is new, and only this thread knows of it.
    let first = unsafe { Slab::bump(slab) };
    // `Buffer::has_room` adds up to a page to an address in the slab, and this page is its highest.
    let first =
        first.filter(|page| page.start().addr().checked_add(shape.cost + PAGE_BYTES).is_some());
    if first.is_none() {
        // SAFETY: the slab is from this source, and its page was not handed out.
        unsafe { source.free(slab) };
    }
    first
}

/// A `Bump` with room for `bytes`, which never grows.
fn fixed_bump(bytes: usize) -> Option<Bump> {
    let bump = Bump::try_with_capacity(bytes).ok()?;
    bump.set_allocation_limit(Some(0));
    (bump.chunk_capacity() >= bytes).then_some(bump)
}

/// # Safety
/// `slab` came from `source`.
#[expect(clippy::boxed_local, reason = "the host's code frees the box too")]
unsafe fn free_slab(source: &SlabSource, slab: Box<Slab>) {
    if let (Backing::Custom(block), Some(allocator), Some(layout)) =
        (&slab.memory, &source.allocator, slab.shape().layout())
    {
        // SAFETY: this allocator gave the block for this layout, and it is freed only here.
        unsafe { allocator.dealloc(block.as_ptr(), layout) };
    }
}
