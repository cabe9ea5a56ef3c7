//! Connects Rust code to a signal, for those who disconnect it themselves.

use godot::prelude::*;

/// In the editor, godot-rust's own `connect` keeps a copy of the callable, and warns of it at each reload.
/// The copy would also keep the callable from being dropped with its object. So this goes by name, and
/// through the signal, since a class may have a `connect` of its own.
pub(crate) fn connect<T: GodotClass>(object: &Gd<T>, signal: &str, callable: &Callable) {
    Signal::from_object_signal(object, signal).to_variant().call("connect", vslice![*callable]);
}
