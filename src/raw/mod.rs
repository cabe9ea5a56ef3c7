//! All of the crate's unsafe code, behind types that are safe to misuse.
//!
//! Read it bottom up:
//!
//! | File | Job |
//! |---|---|
//! | `page` | A page's header, and lists of pages |
//! | `slab` | Allocates slabs, bumps pages out of them, and frees them |
//! | `idle` | Keeps the pages that no buffer holds |
//! | `pool` | Shares the idle pages between threads, under the byte limit |
//! | `call` | What is known of a call: how to run it, its name and its origin |
//! | `cursors` | Where a buffer is written and read, and when a run of calls stops |
//! | `record` | A closure's layout in a page, and the code that runs or drops it |
//! | `buffer` | Records in linked pages, with a write and a read cursor |
//! | `send_buffer` | A buffer that may cross threads |
//! | `owners` | Chains the records of each scope |
//! | `lane` | The flushing thread's buffers, for now and for the next frame: pushing, running, cancelling |
//!
//! `boxed`, `shared`, `stored`, `context_cell`, `lent`, `prefetch`, `thread_bound` and `waitlist`
//! stand alone, and each gives its own argument.
//!
//! # Safety
//!
//! SAFETY comments cite these rules.
//!
//! 1. **A page has one holder**: the idle list of its pool, one buffer, or a function that is
//!    moving it between them. Only the holder touches its header or its bytes. A slab is freed only
//!    when all its pages are idle, so a held page is live memory, and a forgotten holder only leaks.
//!    A page returns to the pool it came from, whose lock orders one holder after the other.
//! 2. **Unread bytes are whole entries.** From a buffer's read cursor to the end of its last page
//!    lie entries, back to back and word-aligned; none crosses a page. An entry is a record, a live
//!    tag followed by its record, or a dead tag that knows how many bytes to skip.
//! 3. **A record's header describes its closure.** Both are written together from one type `F`, for
//!    the buffer's own `C`. The closure is only ever copied as bytes, so its alignment and address
//!    do not matter.
//! 4. **A closure is taken once.** Before any user code runs, it is copied to the stack, and the read
//!    cursor passes it or its tag is marked dead.
//! 5. **User code may do anything.** A call or destructor may push, cancel, report or panic, and so
//!    recycle any page. Buffers keep their state in `Cell`s, and it obeys these rules whenever user
//!    code runs, so unwinding has nothing to repair. No pointer is trusted afterwards, except by 6.
//!    The global allocator and a page allocator are user code too, so this holds wherever anything
//!    is allocated or freed, and wherever a page is taken from the pool or given back.
//! 6. **A run goes on only if it was not interrupted.** `stop` is set only while a `Run` lives, to a
//!    place in the first page that is not past its entries. Whatever else moves the read cursor, or
//!    seals a page, sets it to null. So before `stop`, the run's own pointer is still the cursor.
//! 7. **An owner's chain is exactly its live tags in one of the lane's buffers**, oldest first. A page
//!    leaves the lane only when it holds no live entry, and bytes in the lane never move, so no chain
//!    dangles. A new frame moves the next-frame pages and chains together.
//! 8. **Only `Send` closures cross threads.** A send buffer accepts no others, and nothing moves from a
//!    lane back to a send buffer.
//!
//! # The awkward cases
//!
//! - *A call cancels the page it lay in.* It already runs from the stack (4), and the loop that ran
//!   it finds a null `stop` (5, 6).
//! - *The last live record of a page is cancelled.* The page leaves the lane first, and goes back to
//!   the pool only after the closure has been copied out.
//! - *The allocator clears the queue while a report walks it.* The walk sees that a page has left or
//!   that the cursor has moved, and ends (5).
//! - *A stackful fiber suspends inside a call.* To the queue that is a call which takes long, and
//!   others may use the queue meanwhile (5). Only `context_cell` relies on the order of stack frames,
//!   and it checks that order.
//! - *A cancelled call's library is unloaded.* A dead tag holds its own size, so the header behind
//!   it, which points into that library, is never read again.
//! - *A library grows or shrinks the queue.* Each library has its own copy of bumpalo's empty-chunk
//!   static, and a `Bump` dropped by the wrong copy frees it. Slabs are made and freed through
//!   function pointers that the queue's creator stored.

#![allow(unsafe_code)]

mod boxed;
mod buffer;
mod call;
mod context_cell;
mod cursors;
mod idle;
mod lane;
mod lent;
mod owners;
mod page;
mod pool;
mod prefetch;
mod record;
mod send_buffer;
mod shared;
mod slab;
mod stored;
mod thread_bound;
mod waitlist;

pub(crate) use boxed::EmptyBox;
pub(crate) use call::{Call, CallInfo, Name, Named, Origin, Owner};
pub(crate) use context_cell::ContextCell;
pub(crate) use lane::Lane;
pub(crate) use lane::push::Admission;
pub use lent::{Family, Lent};
pub(crate) use page::cost_for;
pub(crate) use pool::Pool;
pub(crate) use prefetch::{prefetch, prefetch_boxed};
pub(crate) use record::{entry_size, record_size};
pub(crate) use send_buffer::SendBuffer;
pub(crate) use shared::Shared;
pub(crate) use stored::{CallCell, CallCells, CallMemory, StoredCall};
pub(crate) use thread_bound::ThreadBound;
pub(crate) use waitlist::Waitlist;
