//! The results that a task can give to GDScript.

use std::any::TypeId;
use std::fmt::Display;

use callqueue::Task;
use godot::prelude::*;

/// A result that [`awaitable`](crate::awaitable) and [`script_task`](crate::script_task) can pass to
/// GDScript: `()`, a primitive, a `String`, or an `Option` or `Result` of any `ToGodot`. Return one of
/// Godot's own types in `Some` or `Ok`.
///
/// `()` arrives as `true`, also in `Some` or `Ok`, since `null` says that there is no result.
pub trait Awaitable: Sized + 'static {
    /// What the script's `await` gives.
    fn into_variant(self) -> Variant;

    /// Has the task's error logged, under the name of its coroutine.
    #[doc(hidden)]
    fn report_error(task: Task<Self>) -> Task<Self> {
        task
    }
}

fn to_script<T: ToGodot + 'static>(value: T) -> Variant {
    if TypeId::of::<T>() == TypeId::of::<()>() { true.to_variant() } else { value.to_variant() }
}

macro_rules! awaitable_as_it_is {
    ($($kind:ty),*) => {$(
        impl Awaitable for $kind {
            fn into_variant(self) -> Variant {
                to_script(self)
            }
        }
    )*};
}
awaitable_as_it_is!((), bool, i8, i16, i32, i64, u8, u16, u32, f32, f64, String, &'static str);

macro_rules! awaitable_if_it_fits {
    ($($kind:ty),*) => {$(
        /// A value that does not fit GDScript's `int` is logged, and gives `null`.
        impl Awaitable for $kind {
            fn into_variant(self) -> Variant {
                let Ok(value) = i64::try_from(self) else {
                    godot_error!("an awaited task gave {self}, which does not fit GDScript's `int`");
                    return Variant::nil();
                };
                value.to_variant()
            }
        }
    )*};
}
awaitable_if_it_fits!(u64, usize, isize, i128, u128);

impl Awaitable for char {
    fn into_variant(self) -> Variant {
        self.to_string().to_variant()
    }
}

impl<T: ToGodot + 'static> Awaitable for Option<T> {
    fn into_variant(self) -> Variant {
        self.map(to_script).unwrap_or_default()
    }
}

impl<T: ToGodot + 'static, E: Display + 'static> Awaitable for Result<T, E> {
    fn into_variant(self) -> Variant {
        self.ok().into_variant()
    }

    fn report_error(task: Task<Self>) -> Task<Self> {
        task.report_error()
    }
}
