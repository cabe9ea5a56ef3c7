//! Writes to Godot's error log, and names nodes there.

use std::panic::{self, AssertUnwindSafe};

use callqueue::{Failure, Runaway};
use godot::prelude::*;

/// A scope keeps its name, and a node in `init` has none yet. So the name ends with the node's id,
/// which gives the path that the node has when something goes wrong.
pub(crate) fn scope_name(node: &Gd<Node>) -> String {
    let name = node.get_name();
    let name = if name.is_empty() { node.get_class().to_string() } else { name.to_string() };
    format!("{name}#{}", node.instance_id())
}

/// Replaces a name from `scope_name` with its node's path, if that node is still there.
fn update_name(scope: &mut String) {
    let id = scope.rsplit_once('#').and_then(|(_, id)| InstanceId::try_from_i64(id.parse().ok()?));
    if let Some(Ok(node)) = id.map(Gd::<Node>::try_from_instance_id) {
        *scope =
            if node.is_inside_tree() { node.get_path().to_string() } else { scope_name(&node) };
    }
}

pub(crate) fn failure(mut failure: Failure) {
    update_name(&mut failure.work.scope);
    godot_error!("{failure}");
}

pub(crate) fn runaway(mut runaway: Runaway) {
    runaway.culprits.iter_mut().for_each(|culprit| update_name(&mut culprit.scope));
    godot_error!("{runaway}");
}

pub(crate) fn overflow(signal: &Signal) {
    let mut owner = match signal.object().map(Gd::try_cast::<Node>) {
        Some(Ok(node)) => scope_name(&node),
        Some(Err(object)) => object.to_string(),
        None => "a freed object".into(),
    };
    update_name(&mut owner);
    godot_error!(
        "godot_callqueue: a listener of `{}` on `{owner}` is full, and misses emits until it is read; \
         read it, drop it, or call `set_backlog`",
        signal.name()
    );
}

/// Keeps a panic in users' code from cutting our own work short. godot-rust logs its message.
pub(crate) fn catch_panic<R>(doing: &str, action: impl FnOnce() -> R) -> Option<R> {
    let result = panic::catch_unwind(AssertUnwindSafe(action));
    result.map_err(|_| godot_error!("godot_callqueue: a panic while {doing}")).ok()
}
