//! What a `Task` can ask of its queue, whose context type it does not know.

use std::any::Any;
use std::rc::{Rc, Weak};
use std::time::Duration;

use super::state::{Engine, Inspect};
use crate::coroutines::{Coroutine, Timer};
use crate::raw::Shared;
use crate::scopes::{TaskHost, TaskWork};
use crate::values::{Config, Failure};

impl<C: ?Sized> Engine<C> {
    pub(crate) fn new(config: &Config) -> Rc<Self> {
        Rc::new_cyclic(|host: &Weak<Self>| Self::with_host(config, host.clone()))
    }

    pub(crate) fn set_inspect(&self, inspect: Inspect) {
        self.inspect.set(Some(inspect));
    }

    /// Keeps a failure that may come from outside a flush.
    pub(super) fn report_failure(&self, failure: Failure) {
        if !self.root().is_closed() {
            self.agenda.push_failure(failure);
            self.note_local_work();
        }
    }
}

impl<C: ?Sized> TaskHost for Engine<C> {
    fn cancel(&self, work: &TaskWork, may_wait: bool) -> bool {
        self.cancel_task(work, may_wait)
    }

    fn time_left(&self, timer: &Shared<Timer>, new_delay: Option<Duration>) -> Option<Duration> {
        self.update_time();
        let scope = timer.is_waiting().then(|| self.scopes.get(timer.owner))?;
        let left = scope.time.time_left(timer);
        if let Some(delay) = new_delay {
            self.move_timer(timer, &scope, delay);
        }
        Some(left)
    }

    fn take_back(&self, work: &mut TaskWork) {
        self.recycle(work);
    }

    fn detach(&self, child: &Coroutine) {
        self.detach_child(child);
    }

    fn is_innermost(&self, coroutine: &Coroutine) -> bool {
        self.starts.is_innermost(coroutine)
    }

    fn report(&self, failure: Failure) {
        self.report_failure(failure);
    }

    fn inspect(&self, error: &dyn Any) -> Option<Box<dyn Any + Send + Sync>> {
        self.inspect.get()?(error)
    }
}
