//! The frame loop, and what the engine does between frames: add nodes, reload and quickload.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Config, Runaway};
use mlua::chunk::AsChunk;
use mlua::{Error, Lua, MultiValue, Result, Table, Value};

use crate::node::Node;
use crate::scene::Scene;
use crate::script::{self, Script};
use crate::{api, log};

pub struct Engine {
    /// Declared before `lua`, so that pending work is dropped while its Lua values are valid.
    pub queue: CallQueue<Lua>,
    pub lua: Lua,
    scene: Rc<Scene>,
    scripts: HashMap<String, Rc<Script>>,
}

/// A shallow copy of the fields of each node. Suspended functions are not saved.
pub struct Save(Vec<(Table, Vec<(Value, Value)>)>);

impl Engine {
    pub fn new(config: Config) -> Result<Self> {
        let (lua, scene) = (Lua::new(), Rc::new(Scene::default()));
        lua.set_app_data(scene.clone());
        script::install(&lua)?;
        api::install(&lua)?;
        let mut queue = CallQueue::with_config(config);
        queue.on_failure(|lua, failure| log::warn(lua, failure.to_string()));
        Ok(Self { queue, lua, scene, scripts: HashMap::new() })
    }

    pub fn frame(&mut self, dt: Duration) {
        self.queue.advance(dt);
        if let Err(runaway) = self.queue.flush(&mut self.lua) {
            self.stop_runaway(&runaway);
            // The calls that waited behind it must run before their nodes are freed.
            self.queue.flush_once(&mut self.lua);
        }
        self.scene.free_queued(&self.lua);
    }

    /// Loads a script for the first time, from a path or from memory.
    pub fn load(&mut self, file: &str, source: impl AsChunk) -> Result<()> {
        let script = Script::new(&self.lua, file)?;
        script.load(&self.lua, source)?;
        self.scripts.insert(file.into(), Rc::new(script));
        Ok(())
    }

    /// Adds a node. The script's `ready` runs in the next frame.
    pub fn add_node(&self, name: &str, file: &str) -> Result<()> {
        let node = Rc::new(Node::new(&self.lua, &self.queue, name, self.script(file)?)?);
        self.scene.add(name, node.clone())?;
        notify(&node, "ready")
    }

    /// Replaces a script on all its nodes, and cancels what is suspended in code that changed.
    pub fn reload(&self, file: &str, source: impl AsChunk) -> Result<()> {
        let script = self.script(file)?;
        let changed = match script.load(&self.lua, source) {
            Ok(changed) => changed,
            Err(error) => {
                log::warn(&self.lua, format!("{file} was not reloaded: {error}"));
                return Ok(());
            }
        };
        let mut cancelled = BTreeMap::<String, usize>::new();
        // A node with another script may be suspended inside a function of this one.
        for node in self.scene.nodes() {
            for label in node.cancel_changed(&changed) {
                *cancelled.entry(label).or_default() += 1;
            }
        }
        if !cancelled.is_empty() {
            let list = cancelled.iter().map(|(label, count)| format!("`{label}` x{count}"));
            let list = list.collect::<Vec<_>>().join(", ");
            log::warn(&self.lua, format!("reloading {file} cancelled {list}"));
        }
        let mut instances = self.scene.nodes();
        instances.retain(|node| Rc::ptr_eq(&node.script, &script));
        instances.iter().try_for_each(|node| notify(node, "reloaded"))
    }

    pub fn quicksave(&self) -> Result<Save> {
        let save =
            |node: Rc<Node>| Ok((node.this.clone(), node.this.pairs().collect::<Result<_>>()?));
        self.scene.nodes().into_iter().map(save).collect::<Result<_>>().map(Save)
    }

    /// Restores the saved nodes that still exist, cancels their work, and runs their `ready` again.
    pub fn quickload(&self, save: &Save) -> Result<()> {
        for (this, fields) in &save.0 {
            let Ok(node) = self.scene.resolve(this) else { continue };
            node.clear(&self.lua);
            this.clear()?;
            fields.iter().try_for_each(|(key, value)| this.set(key, value))?;
            notify(&node, "ready")?;
        }
        Ok(())
    }

    /// The queue drops nothing in a runaway. Left alone, the chain would take up every frame.
    fn stop_runaway(&self, runaway: &Runaway) {
        for culprit in &runaway.culprits {
            let Some(node) = self.scene.find(&culprit.scope) else {
                log::warn(&self.lua, runaway.to_string());
                continue;
            };
            node.stop_culprit(culprit);
            let place = node.script.locate(&culprit.name).unwrap_or("no longer defined".into());
            let (label, node) = (&culprit.name, &culprit.scope);
            let warning = format!("stopped `{label}` in `{node}` ({place}): it runs without end");
            log::warn(&self.lua, warning);
        }
    }

    fn script(&self, file: &str) -> Result<Rc<Script>> {
        let script = self.scripts.get(file).cloned();
        script.ok_or_else(|| Error::runtime(format!("{file} has not been loaded")))
    }
}

/// Defers a function that a script need not have.
fn notify(node: &Node, name: &str) -> Result<()> {
    match node.script.function(name) {
        Ok(_) => node.defer(name.into(), MultiValue::new()),
        Err(_) => Ok(()),
    }
}
