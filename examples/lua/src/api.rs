//! The functions that scripts call. They are globals, and so also methods of every node.

use std::time::Duration;

use mlua::{Error, FromLuaMulti, Function, IntoLuaMulti, Lua, MultiValue, Result, Table};

use crate::coroutine::{Suspension, Wait};
use crate::node::{Node, Others};
use crate::scene::Scene;
use crate::script;

pub fn install(lua: &Lua) -> Result<()> {
    method(lua, "defer", |node, (name, arguments)| node.defer(name, arguments))?;
    method(lua, "start", |node, (name, arguments)| node.start(name, arguments, Others::Keep))?;
    method(lua, "restart", |node, (name, arguments)| node.start(name, arguments, Others::Stop))?;
    method(lua, "stop", |node, name: String| Ok(node.stop(&name)))?;
    method(lua, "running", |node, name: String| Ok(node.running(&name)))?;
    method(lua, "set_active", |node, active| {
        node.set_active(active);
        Ok(())
    })?;
    method(lua, "emit", |node, (signal, arguments): (String, MultiValue)| {
        node.emit(&signal, arguments)
    })?;
    global(lua, "free", |lua, this| Scene::of(lua).queue_free(this))?;
    global(lua, "find", |lua, name: String| {
        Ok(Scene::of(lua).find(&name).map(|node| node.this.clone()))
    })?;

    wait(lua, "wait_frame", |_, ()| Ok(Wait::Frame))?;
    wait(lua, "wait", |_, seconds: f64| {
        if seconds.is_nan() {
            return Err(Error::runtime("cannot wait for NaN seconds"));
        }
        Ok(Wait::Time(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)))
    })?;
    wait(lua, "wait_signal", |lua, (emitter, signal): (Table, String)| {
        Ok(Wait::Signal(Scene::of(lua).resolve(&emitter)?.listen(signal)))
    })?;

    // A script's own coroutine would catch the yields that are meant for the engine.
    lua.load("coroutine, package.loaded.coroutine = nil").exec()
}

fn global<A: FromLuaMulti, R: IntoLuaMulti>(
    lua: &Lua,
    name: &str,
    body: impl Fn(&Lua, A) -> Result<R> + 'static,
) -> Result<()> {
    lua.globals().set(name, lua.create_function(body)?)
}

/// Defines a function whose first argument is a node that has not been freed.
fn method<A: FromLuaMulti, R: IntoLuaMulti>(
    lua: &Lua,
    name: &str,
    body: impl Fn(&Node, A) -> Result<R> + 'static,
) -> Result<()> {
    global(lua, name, move |lua, (this, arguments): (Table, A)| {
        body(&*Scene::of(lua).resolve(&this)?, arguments)
    })
}

/// Defines a function that suspends its caller. Rust makes the request, and a line of Lua yields it.
fn wait<A: FromLuaMulti>(
    lua: &Lua,
    name: &str,
    body: impl Fn(&Lua, A) -> Result<Wait> + 'static,
) -> Result<()> {
    let request = lua.create_function(move |lua, arguments| {
        Ok(Suspension { wait: body(lua, arguments)?, stack: script::stack(lua)? })
    })?;
    let wrapper = "local yield, request = coroutine.yield, ...
                   return function(...) return yield(request(...)) end";
    lua.globals().set(name, lua.load(wrapper).set_name("=engine").call::<Function>(request)?)
}
