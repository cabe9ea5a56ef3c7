//! The nodes that exist. Rust functions that Lua calls find the scene in the state's app data.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::rc::Rc;

use mlua::{Error, Lua, Result, Table};

use crate::node::Node;

/// No borrow outlives a method, so scripts and destructors may call any of them at any time.
#[derive(Default)]
pub struct Scene {
    nodes: RefCell<BTreeMap<String, Rc<Node>>>,
    /// The name of each node, by the address of its `self`. A script may overwrite `self.name`.
    names: RefCell<HashMap<*const c_void, String>>,
    to_free: RefCell<Vec<Table>>,
}

impl Scene {
    pub fn of(lua: &Lua) -> Rc<Self> {
        lua.app_data_ref::<Rc<Self>>().expect("the engine has installed a scene").clone()
    }

    pub fn add(&self, name: &str, node: Rc<Node>) -> Result<()> {
        if self.find(name).is_some() {
            return Err(Error::runtime(format!("there is a node `{name}` already")));
        }
        self.names.borrow_mut().insert(node.this.to_pointer(), name.into());
        self.nodes.borrow_mut().insert(name.into(), node);
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Rc<Node>> {
        self.nodes.borrow().get(name).cloned()
    }

    /// The node behind a script's `self`, which a script may have kept after the node was freed.
    pub fn resolve(&self, this: &Table) -> Result<Rc<Node>> {
        let node = self.names.borrow().get(&this.to_pointer()).and_then(|name| self.find(name));
        node.ok_or_else(|| Error::runtime("this node has been freed, or is not a node"))
    }

    pub fn nodes(&self) -> Vec<Rc<Node>> {
        self.nodes.borrow().values().cloned().collect()
    }

    /// The node lives until the end of the frame, so the calls that are deferred on it still run.
    pub fn queue_free(&self, this: Table) -> Result<()> {
        self.resolve(&this)?;
        self.to_free.borrow_mut().push(this);
        Ok(())
    }

    /// A node's work is cancelled first, so that its `<close>` handlers can still use the node.
    pub fn free_queued(&self, lua: &Lua) {
        for this in self.to_free.take() {
            // It may have been freed twice.
            let Ok(node) = self.resolve(&this) else { continue };
            node.clear(lua);
            let name = self.names.borrow_mut().remove(&this.to_pointer());
            self.nodes.borrow_mut().remove(&name.expect("a node that resolves has a name"));
        }
    }
}
