//! Coroutines that scripts await.

use godot::prelude::*;
use godot_callqueue::callqueue::Outcome;
use godot_callqueue::{Awaitable, awaitable, script_task};

use crate::{Calls, seconds};

#[godot_api(secondary)]
impl Calls {
    /// The signal of a coroutine that ends after `delay`, in the way named.
    #[func]
    fn finish(&self, way: String, delay: f64) -> Signal {
        Ending { calls: self, delay, as_object: false }.named(&way).to()
    }

    /// Like `finish`, through `script_task`.
    #[func]
    fn start(&self, way: String, delay: f64) -> Gd<RefCounted> {
        Ending { calls: self, delay, as_object: true }.named(&way).to()
    }
}

struct Ending<'a> {
    calls: &'a Calls,
    delay: f64,
    as_object: bool,
}

impl Ending<'_> {
    fn named(self, way: &str) -> Variant {
        match way {
            "unit" => self.with(|| ()),
            "ok_unit" => self.with(|| Ok::<_, String>(())),
            "some_unit" => self.with(|| Some(())),
            "int" => self.with(|| 7_usize),
            "huge" => self.with(|| u64::MAX),
            "text" => self.with(|| "done".to_string()),
            "some" => self.with(|| Some(Vector2::RIGHT)),
            "some_signal" => self.with(|| Some(Signal::invalid())),
            "none" => self.with(|| None::<Vector2>),
            "ok" => self.with(|| Ok::<_, String>(Vector2::UP)),
            "err" => self.with(|| Err::<i32, _>("no path")),
            _ => self.with::<()>(|| panic!("no target")),
        }
    }

    fn with<T: Awaitable + Outcome>(self, end: fn() -> T) -> Variant {
        let Self { calls, delay, as_object } = self;
        let task = calls.calls.spawn("finish", async move |co| {
            if delay > 0.0 {
                co.sleep(seconds(delay)).await;
            }
            end()
        });
        let task = task.unwrap();
        if as_object { script_task(task).to_variant() } else { awaitable(task).to_variant() }
    }
}
