//! Leads Godot to our code, without giving it any.
//!
//! Godot keeps copies of a callable while it waits in the message queue, and while its signal is being
//! emitted. A copy of Rust code would outlive a reload. So Godot is given only ways to emit a signal of a
//! relay object, and freeing the relay cuts every way into this library.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};

use godot::builtin::RustCallable;
use godot::prelude::*;

use crate::connect::connect;

pub(crate) struct Relay(Gd<Object>);

impl Relay {
    pub(crate) fn new() -> Self {
        Self(Object::new_alloc())
    }

    /// A callable without parameters that runs `handler`. Its connections go with the relay.
    pub(crate) fn trigger(&self, name: &'static str, handler: impl Fn() + 'static) -> Callable {
        self.add_signal(name, &Callable::from_fn(name, move |_| handler()));
        self.0.callable("emit_signal").bind(vslice![StringName::from(name)])
    }

    /// A callable that passes any arguments to `handler`, on any thread. Its connections outlast the
    /// relay, and then do nothing.
    pub(crate) fn forwarder(&self, name: &'static str, handler: fn(&[&Variant])) -> Callable {
        self.add_signal(name, &Callable::from_custom(OnAnyThread(name, handler)));
        Callable::from_variant_method(
            &Signal::from_object_signal(&self.0, name).to_variant(),
            "emit",
        )
    }

    /// Rust code whose connections go with the relay. It is only for signals during which nobody reloads.
    pub(crate) fn direct(
        &self,
        name: &'static str,
        handler: impl Fn(&[&Variant]) + 'static,
    ) -> Callable {
        Callable::from_linked_fn(name, &self.0, handler)
    }

    pub(crate) fn cut(&self) {
        self.0.clone().free();
    }

    fn add_signal(&self, name: &'static str, handler: &Callable) {
        self.0.clone().add_user_signal(name);
        connect(&self.0, name, handler);
    }
}

/// Leaves it to the function to refuse a thread. godot-rust's own refusal gives advice that users of
/// this crate cannot follow.
struct OnAnyThread(&'static str, fn(&[&Variant]));

impl RustCallable for OnAnyThread {
    fn invoke(&mut self, arguments: &[&Variant]) -> Variant {
        self.1(arguments);
        Variant::nil()
    }

    /// Each call asks for this, and the default would allocate.
    fn callable_name(&self) -> Cow<'static, str> {
        self.0.into()
    }
}

impl PartialEq for OnAnyThread {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Hash for OnAnyThread {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Display for OnAnyThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}
