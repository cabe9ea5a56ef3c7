//! Asks Godot directly whether an object exists, and whether a node can process. This is all of the
//! crate's unsafe code.
//!
//! Each frame asks that of every node with work. godot-rust's method checks the node twice, and locks a
//! table each time for a message that it might need, which makes it several times slower.

#![allow(unsafe_code)]

use std::ptr;

use godot::prelude::*;
use godot::sys;

/// The hash of `can_process`'s signature, from Godot's `extension_api.json`. Godot goes on serving the
/// signature that a hash stands for, or else gives no method.
const SIGNATURE_HASH: i64 = 36_873_697;

/// The id of an object that is, or was, a node. Godot never gives an id to another object.
#[derive(Clone, Copy)]
pub(crate) struct NodeId(InstanceId);

impl NodeId {
    pub(crate) fn of(node: &Gd<Node>) -> Self {
        Self(node.instance_id())
    }

    pub(crate) fn id(self) -> InstanceId {
        self.0
    }

    /// `None` if it has been freed.
    pub(crate) fn node(self) -> Option<Gd<Node>> {
        Gd::try_from_instance_id(self.0).ok()
    }
}

/// Its pointers lead into Godot, which outlives every library. They also keep it on its thread.
pub(crate) struct Objects {
    method: sys::GDExtensionMethodBindPtr,
    find: sys::GDExtensionInterfaceObjectGetInstanceFromId,
    call: sys::GDExtensionInterfaceObjectMethodBindPtrcall,
}

impl Objects {
    pub(crate) fn new() -> Self {
        assert!(godot::init::is_class_available::<Node>() && godot::init::is_main_thread());
        let (class, name) = (StringName::from("Node"), StringName::from("can_process"));
        // SAFETY: The interface is loaded before any class is available.
        let godot = unsafe { sys::get_interface() };
        // SAFETY: Both names live until the call returns.
        let method = unsafe {
            (godot.classdb_get_method_bind)(class.string_sys(), name.string_sys(), SIGNATURE_HASH)
        };
        assert!(!method.is_null(), "this Godot has no `Node::can_process`");
        Self {
            method,
            find: godot.object_get_instance_from_id,
            call: godot.object_method_bind_ptrcall,
        }
    }

    /// `None` if the node has been freed. Godot logs an error for one that is outside the tree.
    #[inline]
    pub(crate) fn can_process(&self, node: NodeId) -> Option<bool> {
        let object = self.object(node.0);
        if object.is_null() {
            return None;
        }
        let mut answer: sys::GDExtensionBool = 0;
        // SAFETY: The object is a node, and was alive a moment ago, which is also all that godot-rust
        // checks. By its hash, the method takes no arguments and writes one byte.
        unsafe { (self.call)(self.method, object, ptr::null(), (&raw mut answer).cast()) };
        Some(answer != 0)
    }

    #[inline]
    pub(crate) fn exists(&self, id: InstanceId) -> bool {
        !self.object(id).is_null()
    }

    #[inline]
    fn object(&self, id: InstanceId) -> sys::GDExtensionObjectPtr {
        // SAFETY: Godot takes any id, and gives null if it has no such object.
        unsafe { (self.find)(id.to_i64().cast_unsigned()) }
    }
}
