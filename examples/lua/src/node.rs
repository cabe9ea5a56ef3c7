//! A node is one instance of a script. Its scope owns all the work that is queued on it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use callqueue::{Co, Deferrer, Listener, Scope, Signal, Task, WorkLabel};
use mlua::{ExternalResult, Lua, MultiValue, Result, Table, Value};

use crate::script::Script;
use crate::{coroutine, log};

pub struct Node {
    /// The script's `self`.
    pub this: Table,
    pub script: Rc<Script>,
    scope: Scope<Lua>,
    /// The deferred calls, by label. `stop` finds only coroutines, so each function's calls have a
    /// scope of their own, through which a runaway can be dropped alone.
    calls: RefCell<HashMap<String, Scope<Lua>>>,
    started: RefCell<Vec<Started>>,
    signals: RefCell<HashMap<String, Signal<MultiValue>>>,
}

/// What a reload must know about a coroutine.
struct Started {
    label: String,
    task: Task<Result<()>>,
    /// Empty until it first waits.
    stack: Rc<RefCell<Vec<String>>>,
}

/// What becomes of the running functions of the same name, when one is started.
#[derive(Clone, Copy)]
pub enum Others {
    Keep,
    Stop,
}

impl Node {
    pub fn new(lua: &Lua, parent: &Deferrer<Lua>, name: &str, script: Rc<Script>) -> Result<Self> {
        let this = script.instantiate(lua)?;
        this.set("name", name)?;
        let (calls, started, signals) = Default::default();
        Ok(Self { this, script, scope: parent.scope(name), calls, started, signals })
    }

    /// Calls a function later in this flush, or in the next. It must not wait.
    pub fn defer(&self, name: String, mut arguments: MultiValue) -> Result<()> {
        self.script.function(&name)?; // A misspelt name is the caller's error.
        arguments.push_front(Value::Table(self.this.clone()));
        let (script, node) = (self.script.clone(), self.scope.name().clone());
        let label = script.label(&name);
        // The function is looked up when it runs, so a reload in between does not lose the call.
        let call = move |lua: &mut Lua| {
            if let Err(error) = script.function(&name).and_then(|f| f.call::<()>(arguments)) {
                log::warn(lua, format!("`{}` in `{node}` failed: {error}", script.label(&name)));
            }
        };
        let mut calls = self.calls.borrow_mut();
        let scope =
            calls.entry(label.clone()).or_insert_with(|| self.scope.scope(self.scope.name()));
        scope.push_named(label, call).into_lua_err()
    }

    /// Starts a function that may wait. Its error goes to the queue's failure handler.
    pub fn start(&self, name: String, mut arguments: MultiValue, others: Others) -> Result<()> {
        self.script.function(&name)?;
        arguments.push_front(Value::Table(self.this.clone()));
        let (script, label) = (self.script.clone(), self.script.label(&name));
        let stack = Rc::default();
        let its_stack = Rc::clone(&stack);
        let run = async move |co: Co<Lua>| {
            coroutine::run(co, script.function(&name)?, arguments, its_stack).await
        };
        let task = match others {
            Others::Keep => self.scope.spawn(&label, run),
            Others::Stop => self.scope.restart(&label, run),
        };
        let task = task.into_lua_err()?.report_error(); // A kept task would hold its error back.

        let mut started = self.started.borrow_mut();
        // Pruning only when the list is full keeps the cost of a start constant on average.
        if started.len() == started.capacity() {
            started.retain(|started| !started.task.is_finished());
            let unfinished = started.len();
            started.reserve(unfinished);
        }
        started.push(Started { label, task, stack });
        Ok(())
    }

    pub fn stop(&self, name: &str) -> usize {
        self.scope.stop(self.script.label(name))
    }

    pub fn running(&self, name: &str) -> usize {
        self.scope.running(self.script.label(name))
    }

    /// Cancels all of its functions and deferred calls, and closes their `<close>` variables now.
    pub fn clear(&self, lua: &Lua) {
        self.scope.clear();
        self.scope.run_cleanups(&mut lua.clone());
    }

    /// An inactive node's time stands still, and its functions stay suspended.
    pub fn set_active(&self, active: bool) {
        self.scope.set_paused(!active);
    }

    /// Hears the signal's next emit, or `None` if this node is freed first.
    pub fn listen(&self, signal: String) -> Listener<MultiValue> {
        self.signals.borrow_mut().entry(signal).or_default().listen()
    }

    /// Each wait is for one emit, so the signal goes with it, and a paused node collects no more.
    pub fn emit(&self, signal: &str, arguments: MultiValue) -> Result<()> {
        let signal = self.signals.borrow_mut().remove(signal);
        signal.map_or(Ok(()), |signal| signal.emit(arguments)).into_lua_err()
    }

    /// Cancels each coroutine that is suspended in changed code, and returns their labels.
    pub fn cancel_changed(&self, changed: &HashSet<String>) -> Vec<String> {
        let mut cancelled = Vec::new();
        for Started { label, task, stack } in self.started.borrow().iter() {
            let stack = stack.borrow();
            // A tail call takes the function that was started off the stack, so ask about it too.
            let is_stale = !stack.is_empty()
                && (changed.contains(label) || stack.iter().any(|frame| changed.contains(frame)));
            if is_stale && task.cancel() {
                cancelled.push(label.clone());
            }
        }
        cancelled
    }

    /// Ends this node's part in a runaway, and leaves its other work alone.
    pub fn stop_culprit(&self, culprit: &WorkLabel) {
        if culprit.is_coroutine {
            self.scope.stop(&culprit.name);
        } else {
            self.calls.borrow_mut().remove(&culprit.name);
        }
    }
}
