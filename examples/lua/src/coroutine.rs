//! Runs a Lua thread inside a callqueue coroutine.
//!
//! A script waits by yielding a [`Suspension`]. The coroutine awaits what that asks for, and then
//! resumes the thread. Cancelling the coroutine drops the thread, so it is never resumed again.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{Co, Listener};
use mlua::{AnyUserData, Function, IntoLuaMulti, Lua, MultiValue, Result, UserData};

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
    let thread = lua.create_thread(function)?;
    loop {
        let yielded: MultiValue = thread.resume(values)?;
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
