//! A closure's layout in a page, and the code that runs or drops it.
//!
//! ```text
//! plain call      [ kind | closure.. ]
//! scoped call     [ null | owner, next ][ kind | closure.. ]
//! cancelled call  [ null | size        ][ stale bytes..    ]
//! ```

use std::mem;
use std::num::NonZeroU32;
use std::ptr::{self, NonNull};

use super::buffer::Detached;
use super::cursors::Cursors;
use super::page::look_ahead;
use crate::call::{Call, Origin};

/// The index of the scope that a call belongs to.
pub(crate) type Owner = u32;

pub(super) const TAG_SIZE: usize = size_of::<Tag>();
/// Also the size of the smallest record.
pub(super) const HEADER_SIZE: usize = size_of::<Header<()>>();

/// The bytes that a header and an `F` take in a page.
pub(crate) const fn record_size<F>() -> usize {
    (HEADER_SIZE + size_of::<F>()).next_multiple_of(size_of::<usize>())
}

/// The bytes that a record takes together with its tag, if it has an owner.
#[inline]
pub(crate) fn entry_size(record_size: usize, owner: Option<Owner>) -> usize {
    record_size + if owner.is_some() { TAG_SIZE } else { 0 }
}

/// What all records of one closure type share.
pub(super) struct Kind<C: ?Sized> {
    /// [`run`] for that type.
    pub(super) run: unsafe fn(&Cursors, *mut u8, usize, &mut C) -> (*mut u8, usize),
    /// [`take`] for that type.
    pub(super) take: unsafe fn(*mut u8, Option<&mut C>, Option<Detached<'_>>) -> usize,
    pub(super) size: usize,
    pub(super) name: fn() -> &'static str,
}

#[repr(C)]
struct Header<C: ?Sized + 'static> {
    kind: &'static Kind<C>,
    origin: Origin,
}

/// Stands in front of a record that has an owner.
#[repr(C)]
pub(super) struct Tag {
    /// Null, where a record has its kind.
    marker: *const (),
    pub(super) state: TagState,
}

#[derive(Clone, Copy)]
pub(super) enum TagState {
    /// `offset`, from the page's header, and `next` are set when the tag joins a chain.
    Live { owner: Owner, offset: NonZeroU32, next: Option<NonNull<Tag>> },
    /// `size` includes the tag.
    Dead { size: usize },
}

/// # Safety
/// `at` is word-aligned, with `TAG_SIZE` bytes of room.
#[inline]
pub(super) unsafe fn write_tag(at: *mut u8, owner: Owner, offset: NonZeroU32) {
    let state = TagState::Live { owner, offset, next: None };
    // SAFETY: the caller vouches for the room.
    unsafe { at.cast::<Tag>().write(Tag { marker: ptr::null(), state }) }
}

/// Writes a record, and gives the place behind it.
///
/// # Safety
/// `at` is word-aligned, with `record_size::<F>()` bytes of room.
#[inline]
pub(super) unsafe fn write<C: ?Sized + 'static, F: Call<C>>(
    at: *mut u8,
    call: F,
    origin: Origin,
) -> *mut u8 {
    let kind = const {
        &Kind { run: run::<C, F>, take: take::<C, F>, size: record_size::<F>(), name: F::name }
    };
    // SAFETY: the caller vouches for the room. This establishes rule 3.
    unsafe {
        at.cast::<Header<C>>().write(Header { kind, origin });
        at.add(HEADER_SIZE).cast::<F>().write_unaligned(call);
        at.add(record_size::<F>())
    }
}

/// The kind of the record at `at`, or `None` for a tag.
///
/// # Safety
/// A tag, or a record for `C`, starts at `at`.
#[inline]
pub(super) unsafe fn kind_at<C: ?Sized>(at: *mut u8) -> Option<&'static Kind<C>> {
    // SAFETY: both begin with a pointer, which is null in a tag.
    unsafe { at.cast::<Option<&'static Kind<C>>>().read() }
}

/// # Safety
/// A record for `C` starts at `at`.
#[inline]
pub(super) unsafe fn kind_of<C: ?Sized>(at: *mut u8) -> &'static Kind<C> {
    // SAFETY: a record starts with its header.
    unsafe { (*at.cast::<Header<C>>()).kind }
}

/// The size of the entry at `at`, if it was cancelled.
///
/// # Safety
/// An entry starts at `at` (rule 2).
#[inline]
pub(super) unsafe fn dead_size(at: *mut u8) -> Option<usize> {
    // SAFETY: every entry begins with a pointer, and it is a tag if that is null.
    match unsafe { at.cast::<*const ()>().read().is_null().then(|| (*at.cast::<Tag>()).state) } {
        Some(TagState::Dead { size }) => Some(size),
        _ => None,
    }
}

/// An entry, decoded.
pub(super) struct Entry<C: ?Sized + 'static> {
    /// With its tag.
    pub(super) size: usize,
    pub(super) owner: Option<Owner>,
    /// Its record, unless it was cancelled.
    pub(super) record: Option<(*mut u8, &'static Kind<C>)>,
}

impl<C: ?Sized> Entry<C> {
    /// # Safety
    /// An entry for `C` starts at `at` (rule 2).
    #[inline]
    pub(super) unsafe fn at(at: *mut u8) -> Self {
        // SAFETY: what is not a record is a tag, and a record follows a live tag.
        unsafe {
            if let Some(kind) = kind_at::<C>(at) {
                return Self { size: kind.size, owner: None, record: Some((at, kind)) };
            }
            match (*at.cast::<Tag>()).state {
                TagState::Dead { size } => Self { size, owner: None, record: None },
                TagState::Live { owner, .. } => {
                    let record = at.add(TAG_SIZE);
                    let kind = kind_of::<C>(record);
                    let size = TAG_SIZE + kind.size;
                    Self { size, owner: Some(owner), record: Some((record, kind)) }
                }
            }
        }
    }
}

/// # Safety
/// A record starts at `at`.
pub(super) unsafe fn origin_at(at: *mut u8) -> Origin {
    // SAFETY: a record starts with its header, whose layout does not depend on the context.
    unsafe { (&raw const (*at.cast::<Header<()>>()).origin).read() }
}

/// Runs the record at `at` and, while the run goes on, those of the same kind behind it.
/// Gives the place behind the last one, and `calls` plus one for each but the first.
///
/// Looping here lets the compiler inline `F`, and saves an indirect call for each.
///
/// # Safety
/// The next unread record of `cursors`' buffer is at `at`, and holds an `F`.
unsafe fn run<C: ?Sized + 'static, F: Call<C>>(
    cursors: &Cursors,
    mut at: *mut u8,
    mut calls: usize,
    context: &mut C,
) -> (*mut u8, usize) {
    // SAFETY: a record starts with the pointer to its kind.
    let kind = unsafe { at.cast::<*const ()>().read() };
    loop {
        // SAFETY: the record holds an `F` (rule 3), and the cursor passes it at once (rule 4).
        let call = unsafe { at.add(HEADER_SIZE).cast::<F>().read_unaligned() };
        at = at.wrapping_add(record_size::<F>());
        cursors.read.set(at);
        look_ahead(at);
        call.call(context);
        // SAFETY: an entry starts at `at` if the run goes on (rule 6).
        if !cursors.goes_on(at) || unsafe { at.cast::<*const ()>().read() } != kind {
            return (at, calls);
        }
        calls += 1;
    }
}

/// Runs one record with a context, or drops it without one. If its page is `emptied`, that is
/// recycled first, so that the closure's destructor can use the memory.
///
/// Gives the record's size. A loop that steps by this need not wait for the kind to load.
///
/// # Safety
/// The record at `at` holds an `F`, which nothing else will take (rule 4).
unsafe fn take<C: ?Sized, F: Call<C>>(
    at: *mut u8,
    context: Option<&mut C>,
    emptied: Option<Detached<'_>>,
) -> usize {
    // SAFETY: the caller vouches for the record. From here on, the page may be recycled.
    let call = unsafe { at.add(HEADER_SIZE).cast::<F>().read_unaligned() };
    match context {
        Some(context) => {
            mem::forget(emptied); // A call that runs has none.
            call.call(context);
        }
        None => drop(emptied),
    }
    record_size::<F>()
}
