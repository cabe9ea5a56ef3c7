//! Runs a Lua thread inside a callqueue coroutine.
//!
//! A script waits by yielding a [`Suspension`]. The coroutine awaits what that asks for, and then
//! resumes the thread. Once the coroutine is cancelled, a clean-up closes the thread.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{Co, Listener};
use mlua::{AnyUserData, ErrorContext, Function, IntoLuaMulti, Lua, MultiValue, Result, UserData};

use crate::log;

pub enum Wait {
    Frame,
    Time(Duration),
    Signal(Listener<MultiValue>),
}

pub struct Suspension {
    pub wait: Wait,
    /// The labels of the functions that are suspended.
    pub stack: Vec<String>,
}

impl UserData for Suspension {}

/// Calls `function` to its end. While it waits, `stack` says which functions it is inside.
pub async fn run(
    co: Co<Lua>,
    function: Function,
    mut values: MultiValue,
    stack: Rc<RefCell<Vec<String>>>,
) -> Result<()> {
    let lua = co.with(|lua| lua.clone());
    let thread = lua.create_thread(function.clone())?;
    // A reset closes the thread's `<close>` variables.
    let reset = (thread.clone(), function.clone());
    let _close = co.cleanup(move |lua| {
        if let Err(error) = reset.0.reset(reset.1) {
            log::warn(lua, format!("a <close> handler failed: {error}"));
        }
    });
    loop {
        // After an error, a reset gives that error again, unless a handler raises another.
        let yielded = thread.resume::<MultiValue>(values).map_err(|error| {
            match thread.reset(function.clone()) {
                Err(later) if !error.to_string().contains(&later.to_string()) => {
                    error.context(later)
                }
                _ => error,
            }
        })?;
        if thread.is_finished() {
            return Ok(());
        }
        let suspension: Suspension = lua.unpack_multi::<AnyUserData>(yielded)?.take()?;
        stack.replace(suspension.stack);
        values = match suspension.wait {
            Wait::Frame => {
                co.next_frame().await;
                co.delta().as_secs_f64().into_lua_multi(&lua)?
            }
            Wait::Time(duration) => {
                co.sleep(duration).await;
                MultiValue::new()
            }
            Wait::Signal(mut emits) => match emits.next().await {
                Some(arguments) => (true, arguments).into_lua_multi(&lua)?,
                None => false.into_lua_multi(&lua)?,
            },
        };
    }
}
