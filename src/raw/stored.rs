//! A small call held by value, for work that waits outside the pages.
//!
//! `bytes` holds the `F` that `kind` was made for, until `call` or `drop` copies it out. Only one of
//! those runs, because `call` forgets `self`.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

use crate::call::{Call, Calls, Origin};

type Bytes = MaybeUninit<[u64; 6]>;

/// Whether a [`StoredCall`] can hold an `F`.
pub(crate) const fn fits_inline<F>() -> bool {
    size_of::<F>() <= size_of::<Bytes>()
}

pub(crate) struct StoredCall<C: ?Sized + 'static> {
    kind: &'static Kind<C>,
    origin: Origin,
    bytes: Bytes,
    /// The closure need not be `Send` or `Sync`.
    local: PhantomData<*mut ()>,
}

struct Kind<C: ?Sized> {
    /// Runs the closure with a context, or drops it without one.
    take: unsafe fn(&Bytes, Option<&mut C>),
    name: fn() -> &'static str,
}

/// # Safety
/// `bytes` holds an `F`, which nothing else will take.
unsafe fn take<C: ?Sized, F: Call<C>>(bytes: &Bytes, context: Option<&mut C>) {
    // SAFETY: the caller vouches for the bytes.
    let call = unsafe { bytes.as_ptr().cast::<F>().read_unaligned() };
    if let Some(context) = context {
        call.call(context);
    }
}

impl<C: ?Sized> StoredCall<C> {
    /// # Panics
    /// Unless `fits_inline::<F>()`.
    pub(crate) fn new<F: Call<C>>(call: F, origin: Origin) -> Self {
        assert!(fits_inline::<F>(), "a large call is boxed first");
        let mut bytes = Bytes::uninit();
        // SAFETY: it fits.
        unsafe { bytes.as_mut_ptr().cast::<F>().write_unaligned(call) };
        let kind = const { &Kind { take: take::<C, F>, name: F::name } };
        Self { kind, origin, bytes, local: PhantomData }
    }

    pub(crate) fn call(self, context: &mut C) {
        let this = ManuallyDrop::new(self);
        // SAFETY: the kind matches the bytes, and `drop` will not run.
        unsafe { (this.kind.take)(&this.bytes, Some(context)) }
    }

    pub(crate) fn describe(&self, bytes: usize) -> Calls {
        Calls { name: self.kind.name, origin: self.origin, count: 1, bytes }
    }
}

impl<C: ?Sized> Drop for StoredCall<C> {
    fn drop(&mut self) {
        // SAFETY: the kind matches the bytes, and `call` has not run.
        unsafe { (self.kind.take)(&self.bytes, None) }
    }
}
