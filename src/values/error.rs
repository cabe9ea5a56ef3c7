use std::error::Error;
use std::fmt;

/// Why work was not accepted. The queue is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PushError {
    /// There is no memory for it.
    OutOfMemory(OutOfMemory),
    /// The scope was closed, or the queue was dropped. A sender or batch also gets this after a
    /// [`seal`](crate::Scope::seal).
    Closed,
    /// A [`BoundedSender`](crate::BoundedSender) has as many calls waiting or running as it may, or a
    /// [`Listener`](crate::Listener) holds its whole backlog.
    Full,
}

impl fmt::Display for PushError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfMemory(error) => error.fmt(f),
            Self::Closed => f.write_str("the call queue or scope is closed"),
            Self::Full => {
                f.write_str("the bounded sender or the listener has as much waiting as it may")
            }
        }
    }
}

impl Error for PushError {}

impl From<OutOfMemory> for PushError {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(error)
    }
}

impl<F> From<Refused<F>> for PushError {
    fn from(refused: Refused<F>) -> Self {
        refused.error
    }
}

/// The queue could not get the memory it needed. Its text says why, and names the setting to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// The bytes it tried to take. For a plain call, that is a whole page.
    pub requested: usize,
    /// [`Memory::in_use`](crate::Memory::in_use) at the time, and any page that was kept for the next push.
    pub in_use: usize,
    /// [`Config::max_bytes`](crate::Config::max_bytes).
    pub limit: usize,
    /// Who said no.
    pub cause: OomCause,
    pub(crate) refuser: Refuser,
}

/// Who said no, in the detail that the message needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refuser {
    Limit,
    Headroom,
    /// The producers that already wait for memory.
    Line,
    GlobalAllocator,
    PageAllocator,
}

impl OutOfMemory {
    pub(crate) fn new(refuser: Refuser, requested: usize, in_use: usize, limit: usize) -> Self {
        let cause = match refuser {
            Refuser::Limit | Refuser::Headroom | Refuser::Line => OomCause::Limit,
            Refuser::GlobalAllocator | Refuser::PageAllocator => OomCause::Allocator,
        };
        Self { requested, in_use, limit, cause, refuser }
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { requested, in_use, limit, refuser, .. } = *self;
        let raise = "raise `Config::max_bytes`";
        let (why, cure) = match refuser {
            Refuser::Limit if requested > limit.saturating_sub(in_use) => {
                ("the limit refused", raise)
            }
            Refuser::Limit => {
                ("with the lists and spare memory that the work needs, the limit refused", raise)
            }
            Refuser::Headroom => (
                "the part of the limit that senders may use refused",
                "raise `Config::max_bytes` or lower `Config::headroom`",
            ),
            Refuser::Line => ("behind the senders that already wait, the limit refused", raise),
            Refuser::GlobalAllocator => ("the global allocator refused", "free memory elsewhere"),
            Refuser::PageAllocator => {
                ("the page allocator refused", "give `Config::page_allocator` more memory")
            }
        };
        write!(
            f,
            "the call queue is out of memory: {why} {requested} more bytes \
             ({in_use} in use, limit {limit}); {cure}, or see in `report` what waits"
        )
    }
}

impl Error for OutOfMemory {}

/// Why a producer got no page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shortage {
    /// There is room for a slab, but none is allocated yet.
    NeedsSlab,
    /// Another thread is allocating or freeing the memory that it needs.
    InTransit,
    /// Idle blocks and tables, or slabs that are partly in use, take the room.
    Reserved,
    /// Pending work takes the room.
    Full,
}

/// Who refused the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OomCause {
    /// [`Config::max_bytes`](crate::Config::max_bytes), or for a sender the
    /// [`headroom`](crate::Config::headroom) within it.
    Limit,
    /// The global allocator, or the [page allocator](crate::Config::page_allocator).
    Allocator,
}

/// A call that was not accepted, and the reason.
///
/// It is `Send` and `Sync` only if the closure is. Convert it to a [`PushError`] for error types
/// that need both.
pub struct Refused<F> {
    pub(crate) error: PushError,
    pub(crate) call: F,
}

impl<F> Refused<F> {
    /// Why it was refused.
    pub fn error(&self) -> PushError {
        self.error
    }

    /// The closure, to run or to push again.
    pub fn into_call(self) -> F {
        self.call
    }
}

impl<F> fmt::Debug for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F> fmt::Display for Refused<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<F> Error for Refused<F> {}

/// A time scale that is negative, infinite or NaN. The scale in force stays as it was.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct InvalidTimeScale {
    /// The scale that was refused.
    pub scale: f64,
}

impl fmt::Display for InvalidTimeScale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a time scale must be finite and not negative, but it is {}", self.scale)
    }
}

impl Error for InvalidTimeScale {}

/// Why [`set_parent`](crate::Scope::set_parent) refused to move a scope. Nothing has changed.
///
/// ```
/// let queue = callqueue::CallQueue::<()>::new();
/// let player = queue.scope("player");
/// let bag = player.scope("bag");
/// assert_eq!(player.set_parent(&bag), Err(callqueue::MoveError::Cycle));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MoveError {
    /// The new parent is the scope itself, or one of its descendants.
    Cycle,
    /// The scope or the new parent is closed.
    Closed,
    /// The new parent belongs to another queue.
    OtherQueue,
}

impl fmt::Display for MoveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cycle => "a scope cannot move under itself or one of its descendants",
            Self::Closed => "the scope or its new parent is closed",
            Self::OtherQueue => "a scope cannot move to another call queue",
        })
    }
}

impl Error for MoveError {}

/// Why a wait gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitError {
    /// The work was dropped unfinished, or its value has already been taken.
    Cancelled,
    /// The work panicked.
    Panicked,
    /// The time ran out.
    TimedOut,
    /// The work cannot finish while this thread or coroutine waits for it.
    WouldDeadlock,
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cancelled => "the work was cancelled",
            Self::Panicked => "the work panicked",
            Self::TimedOut => "the wait timed out",
            Self::WouldDeadlock => "the wait would deadlock: the waiter is the one to run the work",
        })
    }
}

impl Error for WaitError {}
