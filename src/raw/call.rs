//! What the queue knows about a call: how to run it, its name, and where it came from.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop, MaybeUninit, offset_of};

use crate::values::Key;

/// A closure, or a wrapper that reports under the name of the closure inside it.
pub(crate) trait Call<C: ?Sized>: Sized + 'static {
    /// Dropped once the call is over, so a panic in its destructor is not blamed on the call.
    type Leftover;
    /// Set only for a [`Named`] call.
    const GIVEN_NAME: Option<GivenName<Self>> = None;

    fn call(self, context: &mut C) -> Self::Leftover;
    fn name() -> &'static str;
}

impl<C: ?Sized, F: FnOnce(&mut C) + 'static> Call<C> for F {
    type Leftover = ();

    #[inline(always)]
    fn call(self, context: &mut C) {
        self(context);
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}

/// A call that shows under a name of its own.
pub(crate) struct Named<F> {
    pub(crate) name: Key,
    pub(crate) call: F,
}

impl<C: ?Sized, F: FnOnce(&mut C) + 'static> Call<C> for Named<F> {
    type Leftover = ();
    const GIVEN_NAME: Option<GivenName<Self>> =
        Some(GivenName { offset: offset_of!(Self, name), call: PhantomData });

    #[inline]
    fn call(self, context: &mut C) {
        // The lane has taken the name, in case the call panics.
        mem::forget(self.name);
        (self.call)(context);
    }

    fn name() -> &'static str {
        type_name::<F>()
    }
}

/// Proves that a `Key` lies at this offset in a `T`, and that calling the `T` forgets it. Only this file can make one.
pub(crate) struct GivenName<T> {
    offset: usize,
    call: PhantomData<fn(T) -> T>,
}

/// The name that an `F` was given, if its type has one, as plain bytes. A `Name` would cost every
/// other call a check for something to drop.
pub(super) struct RawName<C: ?Sized, F>(MaybeUninit<Key>, PhantomData<fn(F, &mut C)>);

impl<C: ?Sized, F: Call<C>> RawName<C, F> {
    /// # Safety
    /// An `F` that has not been taken lies at `at`, aligned or not.
    #[inline(always)]
    pub(super) unsafe fn at(at: *const u8) -> Self {
        let Some(GivenName { offset, .. }) = F::GIVEN_NAME else {
            return Self(MaybeUninit::uninit(), PhantomData);
        };
        // SAFETY: a key lies there.
        Self(unsafe { at.add(offset).cast::<MaybeUninit<Key>>().read_unaligned() }, PhantomData)
    }

    /// # Safety
    /// The result is dropped only if the `F` is called rather than dropped, and only once. It is
    /// used only while that drop has not happened.
    #[inline(always)]
    pub(super) unsafe fn take(&self) -> Name {
        if const { F::GIVEN_NAME.is_some() } {
            // SAFETY: such a key is initialised, and `Named::call` forgets its own copy.
            Name::Given(unsafe { self.0.assume_init_read() })
        } else {
            Name::Type(F::name)
        }
    }
}

/// Runs no user code, and allocates nothing.
///
/// # Safety
/// As for [`RawName::at`].
pub(super) unsafe fn name_at<C: ?Sized, F: Call<C>>(at: *const u8) -> Name {
    // SAFETY: the name is only cloned, and is never dropped.
    Name::clone(&ManuallyDrop::new(unsafe { RawName::<C, F>::at(at).take() }))
}

/// What a piece of work is called.
#[derive(Clone)]
pub(crate) enum Name {
    /// Points into the closure's library, so it must not be kept beyond a `close`.
    Type(fn() -> &'static str),
    Given(Key),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(name) => f.write_str(name()),
            Self::Given(key) => key.unescaped().fmt(f),
        }
    }
}

/// The place of a push or a spawn. Empty without the `track-location` feature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    #[cfg(feature = "track-location")]
    location: Option<&'static std::panic::Location<'static>>,
}

impl Origin {
    /// For a spare block, which must not point into a library.
    pub(crate) const NOWHERE: Self = Self {
        #[cfg(feature = "track-location")]
        location: None,
    };

    #[inline(always)]
    #[cfg_attr(feature = "track-location", track_caller)]
    pub(crate) fn caller() -> Self {
        Self {
            #[cfg(feature = "track-location")]
            location: Some(std::panic::Location::caller()),
        }
    }

    #[inline]
    pub(crate) fn file_and_line(self) -> Option<(&'static str, u32)> {
        #[cfg(feature = "track-location")]
        return self.location.map(|it| (it.file(), it.line()));
        #[cfg(not(feature = "track-location"))]
        None
    }

    /// Tells places apart, but only while their libraries are loaded.
    #[inline]
    pub(crate) fn address(self) -> usize {
        #[cfg(feature = "track-location")]
        return self.location.map_or(0, |it| std::ptr::from_ref(it).addr());
        #[cfg(not(feature = "track-location"))]
        0
    }

    pub(crate) fn describe(self) -> Option<String> {
        self.file_and_line().map(|(file, line)| format!("{file}:{line}"))
    }
}

/// The index of the scope that a call belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(pub(crate) u32);

impl Owner {
    /// The queue itself.
    pub(crate) const ROOT: Self = Self(0);
    /// No scope in the tree has this index.
    pub(crate) const NOBODY: Self = Self(u32::MAX);
}

/// One call, as reports and failures see it.
pub(crate) struct CallInfo {
    pub(crate) name: Name,
    pub(crate) origin: Origin,
    pub(crate) owner: Option<Owner>,
    pub(crate) bytes: usize,
}
