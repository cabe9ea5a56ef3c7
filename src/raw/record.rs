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

use super::call::{Call, Name, Origin, Owner, RawName, name_at};
use super::cursors::{Cursors, PanickedCall};
use super::page::look_ahead;

pub(super) const TAG_SIZE: usize = size_of::<Tag>();
/// Also the size of the smallest record.
pub(super) const HEADER_SIZE: usize = size_of::<RecordHeader<()>>();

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
pub(super) struct RecordKind<C: ?Sized> {
    /// [`run`] for that type.
    pub(super) run: unsafe fn(&Cursors, *mut u8, usize, &mut C) -> (*mut u8, usize),
    /// [`run_one`] for that type.
    pub(super) run_one: unsafe fn(&Cursors, *mut u8, usize, &mut C) -> *mut u8,
    /// [`discard`] for that type.
    pub(super) discard: unsafe fn(*mut u8, &mut dyn FnMut()),
    /// [`name_at`] for that type.
    name: unsafe fn(*const u8) -> Name,
    pub(super) size: usize,
}

#[repr(C)]
struct RecordHeader<C: ?Sized + 'static> {
    kind: &'static RecordKind<C>,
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
#[inline(always)]
pub(super) unsafe fn write<C: ?Sized + 'static, F: Call<C>>(
    at: *mut u8,
    call: F,
    origin: Origin,
) -> *mut u8 {
    let kind = const {
        &RecordKind {
            run: run::<C, F>,
            run_one: run_one::<C, F>,
            discard: discard::<F>,
            name: name_at::<C, F>,
            size: record_size::<F>(),
        }
    };
    // SAFETY: the caller vouches for the room. This establishes rule 3.
    unsafe {
        at.cast::<RecordHeader<C>>().write(RecordHeader { kind, origin });
        at.add(HEADER_SIZE).cast::<F>().write_unaligned(call);
        at.add(record_size::<F>())
    }
}

/// The kind of the record at `at`, or `None` for a tag.
///
/// # Safety
/// A tag, or a record for `C`, starts at `at`.
#[inline]
pub(super) unsafe fn kind_at<C: ?Sized>(at: *mut u8) -> Option<&'static RecordKind<C>> {
    // SAFETY: both begin with a pointer, which is null in a tag.
    unsafe { at.cast::<Option<&'static RecordKind<C>>>().read() }
}

/// # Safety
/// A record for `C` starts at `at`.
#[inline]
pub(super) unsafe fn kind_of<C: ?Sized>(at: *mut u8) -> &'static RecordKind<C> {
    // SAFETY: a record starts with its header.
    unsafe { (*at.cast::<RecordHeader<C>>()).kind }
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
    pub(super) record: Option<(*mut u8, &'static RecordKind<C>)>,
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
#[inline(always)]
unsafe fn origin_at(at: *mut u8) -> Origin {
    // SAFETY: a record starts with its header, whose layout does not depend on the context.
    unsafe { (*at.cast::<RecordHeader<()>>()).origin }
}

impl<C: ?Sized> RecordKind<C> {
    /// The name and origin of the record at `at`. Runs no user code.
    ///
    /// # Safety
    /// The record is of this kind, and has not been taken.
    pub(super) unsafe fn describe(&self, at: *mut u8) -> (Name, Origin) {
        // SAFETY: the closure follows the header (rule 3).
        unsafe { ((self.name)(at.add(HEADER_SIZE)), origin_at(at)) }
    }
}

/// Leaves a note in the cursors if it is dropped, which happens only if the call panics. It holds no
/// more than must be stored for each call: a type's name is known from `F`.
struct NoteOnPanic<'a, C: ?Sized, F: Call<C>> {
    cursors: &'a Cursors,
    origin: Origin,
    calls: usize,
    name: RawName<C, F>,
}

impl<C: ?Sized, F: Call<C>> Drop for NoteOnPanic<'_, C, F> {
    fn drop(&mut self) {
        // SAFETY: the `F` was called, and a note that is dropped has kept its name.
        let name = unsafe { self.name.take() };
        self.cursors.panicked.set(Some(PanickedCall {
            name,
            origin: self.origin,
            calls: self.calls,
        }));
    }
}

/// Runs the record at `at`, which is call number `calls` of its run. Gives the place behind it.
///
/// # Safety
/// The next unread record of `cursors`' buffer is at `at`, holds an `F`, and is in no chain.
#[inline(always)]
unsafe fn run_one<C: ?Sized, F: Call<C>>(
    cursors: &Cursors,
    at: *mut u8,
    calls: usize,
    context: &mut C,
) -> *mut u8 {
    // SAFETY: the record holds an `F` (rule 3), and the cursor passes it at once (rule 4).
    let (name, origin, call) = unsafe {
        let closure = at.add(HEADER_SIZE);
        (RawName::<C, F>::at(closure), origin_at(at), closure.cast::<F>().read_unaligned())
    };
    // This wraps, as the call may free the page.
    let behind = at.wrapping_add(record_size::<F>());
    cursors.read.set(behind);
    look_ahead(behind);
    let note = NoteOnPanic { cursors, origin, calls, name };
    let _leftover = call.call(context);
    let note = mem::ManuallyDrop::new(note);
    if const { F::GIVEN_NAME.is_some() } {
        // SAFETY: the `F` was called, and the note is never dropped.
        drop(unsafe { note.name.take() });
    }
    behind
}

/// Runs the record at `at` and, while the run goes on, those of the same kind behind it.
/// Gives the place behind the last one, and `calls` plus one for each but the first.
///
/// Looping here lets the compiler inline `F`, and saves an indirect call for each.
///
/// # Safety
/// As for [`run_one`].
unsafe fn run<C: ?Sized + 'static, F: Call<C>>(
    cursors: &Cursors,
    mut at: *mut u8,
    mut calls: usize,
    context: &mut C,
) -> (*mut u8, usize) {
    // SAFETY: a record starts with the pointer to its kind.
    let kind = unsafe { *at.cast::<*const ()>() };
    loop {
        // SAFETY: the caller vouches for the first record, and the check below for the others.
        at = unsafe { run_one::<C, F>(cursors, at, calls, context) };
        // SAFETY: an entry starts at `at` if the run goes on (rule 6).
        if !cursors.goes_on(at, calls) || unsafe { *at.cast::<*const ()>() } != kind {
            return (at, calls);
        }
        calls += 1;
    }
}

/// Drops one record. `copied` is called first, once the page is no longer needed. It may recycle
/// that page, so that the closure's destructor can use the memory.
///
/// # Safety
/// The record at `at` holds an `F`, which nothing else will take (rule 4).
unsafe fn discard<F>(at: *mut u8, copied: &mut dyn FnMut()) {
    // SAFETY: the caller vouches for the record.
    let _call = unsafe { at.add(HEADER_SIZE).cast::<F>().read_unaligned() };
    copied();
}
