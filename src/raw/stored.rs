//! A call held by value, for work that waits outside the pages.
//!
//! `bytes` holds the `F` that `kind` was made for, until `call` or `drop` copies it out. Only one of
//! those does, because the first sets `is_taken`.
//!
//! A [`CallCell`] hides the context type, so that the engine's lists need not know it. Each cell
//! keeps the mark of the [`CallCells`] that made it, and no other can put a call in or take it out.
//! So a call always comes out with the type it went in with.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::{ptr, thread};

use super::boxed::EmptyBox;
use super::call::{CallInfo, Name, Origin};

type Bytes = MaybeUninit<[u64; 6]>;

pub(crate) struct StoredCall<C: ?Sized + 'static> {
    bytes: Bytes,
    kind: &'static StoredKind<C>,
    is_taken: bool,
    origin: Origin,
    /// The closure need not be `Send` or `Sync`.
    local: PhantomData<*mut ()>,
}

#[repr(C)]
struct StoredKind<C: ?Sized> {
    /// Runs the closure with a context, or drops it without one.
    take: unsafe fn(&Bytes, Option<&mut C>),
    name: fn() -> &'static str,
    heap_bytes: usize,
}

/// # Safety
/// `bytes` holds an `F`, which nothing else will take.
unsafe fn take<C: ?Sized, F: FnOnce(&mut C)>(bytes: &Bytes, context: Option<&mut C>) {
    // SAFETY: the caller vouches for the bytes.
    let call = unsafe { bytes.as_ptr().cast::<F>().read_unaligned() };
    if let Some(context) = context {
        call(context);
    }
}

/// The memory that an `F` needs in order to be stored: a box if it is large, and else none.
pub(crate) struct CallMemory<F>(Option<EmptyBox<F>>);

impl<F> CallMemory<F> {
    pub(crate) const HEAP_BYTES: usize =
        if size_of::<F>() <= size_of::<Bytes>() { 0 } else { size_of::<F>() };

    #[inline(always)]
    pub(crate) fn new() -> Option<Self> {
        Some(Self(if Self::HEAP_BYTES == 0 { None } else { Some(EmptyBox::new()?) }))
    }

    #[inline(always)]
    pub(crate) fn fill<C: ?Sized>(self, call: F, origin: Origin) -> StoredCall<C>
    where
        F: FnOnce(&mut C) + 'static,
    {
        if const { Self::HEAP_BYTES == 0 } {
            StoredCall::new::<F, F>(call, origin)
        } else {
            let memory = self.0.expect("a large call has a box");
            StoredCall::new::<F, Box<F>>(memory.fill(call), origin)
        }
    }
}

impl<C: ?Sized> StoredCall<C> {
    /// `Held` is the user's closure `F`, or its box.
    #[inline(always)]
    fn new<F, Held: FnOnce(&mut C) + 'static>(call: Held, origin: Origin) -> Self {
        assert!(size_of::<Held>() <= size_of::<Bytes>(), "a large call is boxed first");
        let mut bytes = Bytes::uninit();
        // SAFETY: it fits.
        unsafe { bytes.as_mut_ptr().cast::<Held>().write_unaligned(call) };
        let kind = const {
            let heap_bytes = CallMemory::<F>::HEAP_BYTES;
            &StoredKind { take: take::<C, Held>, name: std::any::type_name::<F>, heap_bytes }
        };
        Self { kind, is_taken: false, origin, bytes, local: PhantomData }
    }

    /// It is not moved for this, as the copies stalled the processor for a tenth of a timer's time.
    ///
    /// # Panics
    /// The second time.
    #[inline(always)]
    pub(crate) fn call(&mut self, context: &mut C) -> thread::Result<()> {
        assert!(!mem::replace(&mut self.is_taken, true), "a call runs once");
        // SAFETY: the kind matches the bytes, and nothing else takes them.
        catch_unwind(AssertUnwindSafe(|| unsafe { (self.kind.take)(&self.bytes, Some(context)) }))
    }

    /// The size of its box, if it has one.
    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.kind.heap_bytes
    }

    #[inline(always)]
    pub(crate) fn site(&self) -> (fn() -> &'static str, Origin) {
        (self.kind.name, self.origin)
    }
}

impl<C: ?Sized> Drop for StoredCall<C> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.is_taken {
            // SAFETY: the kind matches the bytes, and `call` has not run.
            unsafe { (self.kind.take)(&self.bytes, None) }
        }
    }
}

/// A place for one call. Dropping it leaks the call, so take that out first.
pub(crate) struct CallCell {
    /// `None` while it is empty. The kind is for some context, so its `take` is never used like this.
    head: Cell<Option<(&'static StoredKind<()>, Origin)>>,
    bytes: Cell<Bytes>,
    mark: Rc<()>,
}

impl CallCell {
    /// Its `bytes` are those of the call's box.
    pub(crate) fn info(&self) -> Option<CallInfo> {
        let (kind, origin) = self.head.get()?;
        Some(CallInfo { name: Name::Type(kind.name), origin, owner: None, bytes: kind.heap_bytes })
    }

    /// The size of the call's box, if it has one.
    #[inline(always)]
    pub(crate) fn heap_bytes(&self) -> usize {
        self.head.get().map_or(0, |(kind, _)| kind.heap_bytes)
    }
}

/// Makes, fills and empties the cells of one queue.
pub(crate) struct CallCells<C: ?Sized> {
    mark: Rc<()>,
    /// Invariant, as calls are stored for exactly this `C`.
    context: PhantomData<fn(&mut C)>,
}

impl<C: ?Sized + 'static> CallCells<C> {
    pub(crate) fn new() -> Self {
        Self { mark: Rc::new(()), context: PhantomData }
    }

    pub(crate) fn new_cell(&self) -> CallCell {
        CallCell {
            head: Cell::new(None),
            bytes: Cell::new(Bytes::uninit()),
            mark: self.mark.clone(),
        }
    }

    /// `cell` is empty. The call is made last, so that it is written straight into its place.
    ///
    /// # Panics
    /// If `cell` is another queue's, or the call has run.
    #[inline(always)]
    pub(crate) fn put(&self, cell: &CallCell, call: impl FnOnce() -> StoredCall<C>) {
        assert!(Rc::ptr_eq(&cell.mark, &self.mark), "a cell stays with its queue");
        let call = ManuallyDrop::new(call());
        assert!(!call.is_taken, "a call that has run is not stored");
        // SAFETY: the two kinds differ only in the signature of a function that a cell never calls.
        let kind = unsafe { &*ptr::from_ref(call.kind).cast::<StoredKind<()>>() };
        cell.bytes.set(call.bytes);
        cell.head.set(Some((kind, call.origin)));
    }

    /// # Panics
    /// If `cell` is empty, or another queue's.
    #[inline(always)]
    pub(crate) fn take(&self, cell: &CallCell) -> StoredCall<C> {
        assert!(Rc::ptr_eq(&cell.mark, &self.mark), "a cell stays with its queue");
        let (kind, origin) = cell.head.take().expect("a call is taken once");
        // SAFETY: the marks match, so `put` of this very `CallCells<C>` stored it with these bytes.
        let kind = unsafe { &*ptr::from_ref(kind).cast::<StoredKind<C>>() };
        StoredCall { bytes: cell.bytes.get(), kind, is_taken: false, origin, local: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored<F: FnOnce(&mut Vec<u8>) + 'static>(call: F) -> StoredCall<Vec<u8>> {
        CallMemory::new().unwrap().fill(call, Origin::caller())
    }

    #[test]
    fn a_call_comes_out_of_its_cell_whole_whether_boxed_or_not() {
        let (cells, mut log) = (CallCells::new(), Vec::new());
        let (cell, small, large) = (cells.new_cell(), [1; 48], [2; 49]);
        for (call, bytes) in
            [(stored(move |log| log.extend(small)), 0), (stored(move |log| log.extend(large)), 49)]
        {
            cells.put(&cell, || call);
            assert_eq!(cell.info().unwrap().bytes, bytes);
            cells.take(&cell).call(&mut log).unwrap();
            assert!(cell.info().is_none());
        }
        assert_eq!(log, [&small[..], &large[..]].concat());
    }

    #[test]
    #[should_panic = "stays with its queue"]
    fn another_queue_cannot_take_a_call() {
        let cells = CallCells::new();
        let cell = cells.new_cell();
        cells.put(&cell, || stored(|_| ()));
        CallCells::<String>::new().take(&cell);
    }
}
