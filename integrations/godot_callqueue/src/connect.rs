//! Connects Rust code to a signal, for those who disconnect it themselves.

use godot::prelude::*;

/// In the editor, godot-rust's own `connect` keeps a copy of the callable, and warns of it at each reload.
/// The copy would also keep the callable from being dropped with its object. So this goes by name.
pub(crate) fn connect(object: &mut Object, signal: &str, callable: &Callable) {
    object.call("connect", vslice![signal, *callable]);
}
