//! A `'static` stand-in for a context that holds borrows.
//!
//! The context's lifetime is erased, which is sound for two reasons. `with` takes a closure that
//! must work for *every* lifetime, so it can neither keep a borrow nor store a shorter one. And
//! `Lent` is unsized, so `mem::swap` cannot move its pointer out of the `lend` that made it.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

/// Names a context type apart from its lifetime. See [`Lent`].
pub trait Family: 'static {
    /// The context, holding borrows that live for `'a`.
    type Of<'a>;
}

/// A queue context that stands for a context of borrows, such as one built each frame.
///
/// ```
/// use callqueue::{CallQueue, Family, Lent};
///
/// struct Ctx<'a> { score: &'a mut u32, log: &'a mut String }
/// struct Frame;
/// impl Family for Frame {
///     type Of<'a> = Ctx<'a>;
/// }
///
/// let mut queue = CallQueue::<Lent<Frame>>::new();
/// queue.push(|lent| lent.with(|ctx| *ctx.score += 1))?;
///
/// let (mut score, mut log) = (0, String::new());
/// let mut ctx = Ctx { score: &mut score, log: &mut log };
/// Lent::lend(&mut ctx, |lent| queue.flush(lent))?;
/// assert_eq!(score, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// No borrow can escape:
///
/// ```compile_fail
/// # use callqueue::{Family, Lent};
/// # struct Text;
/// # impl Family for Text { type Of<'a> = &'a str; }
/// fn escape(lent: &mut Lent<Text>) -> &'static str {
///     lent.with(|text| *text)
/// }
/// ```
///
/// None can be replaced by a shorter one:
///
/// ```compile_fail,E0597
/// # use callqueue::{Family, Lent};
/// # struct Text;
/// # impl Family for Text { type Of<'a> = &'a str; }
/// fn shorten(lent: &mut Lent<Text>) {
///     let short = String::from("gone soon");
///     lent.with(|text| *text = &short);
/// }
/// ```
///
/// Two contexts cannot trade their borrows:
///
/// ```compile_fail,E0521
/// # use callqueue::{Family, Lent};
/// # struct Text;
/// # impl Family for Text { type Of<'a> = &'a str; }
/// fn trade(long: &mut Lent<Text>, short: &mut Lent<Text>) {
///     long.with(|long| short.with(|short| std::mem::swap(long, short)));
/// }
/// ```
///
/// Nor can they trade places:
///
/// ```compile_fail,E0277
/// # use callqueue::{Family, Lent};
/// # struct Text;
/// # impl Family for Text { type Of<'a> = &'a str; }
/// fn trade(long: &mut Lent<Text>, short: &mut Lent<Text>) {
///     std::mem::swap(long, short);
/// }
/// ```
///
/// And the stand-in ends with the loan:
///
/// ```compile_fail
/// # use callqueue::{Family, Lent};
/// # struct Text;
/// # impl Family for Text { type Of<'a> = &'a str; }
/// let kept = Lent::<Text>::lend(&mut "text", |lent| lent);
/// ```
#[repr(transparent)]
pub struct Lent<F: Family> {
    family: PhantomData<fn(F) -> F>,
    /// Always one pointer, to an `F::Of`.
    context: [NonNull<()>],
}

impl<F: Family> Lent<F> {
    /// Runs `during` with a stand-in for `context`, to flush with.
    pub fn lend<R>(context: &mut F::Of<'_>, during: impl FnOnce(&mut Self) -> R) -> R {
        let slice: &mut [NonNull<()>] = &mut [NonNull::from(context).cast()];
        // SAFETY: `Lent` is a transparent wrapper of this slice.
        during(unsafe { &mut *(ptr::from_mut(slice) as *mut Self) })
    }

    /// Reaches the context that was lent.
    #[inline]
    pub fn with<R>(&mut self, action: impl for<'a> FnOnce(&mut F::Of<'a>) -> R) -> R {
        // SAFETY: `self` exists only inside the `lend` that holds the exclusive borrow, and
        // `action` cannot tell which lifetime the context has.
        action(unsafe { self.context[0].cast::<F::Of<'_>>().as_mut() })
    }
}

impl<F: Family> fmt::Debug for Lent<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").finish_non_exhaustive()
    }
}
