//! The tasks that a coroutine starts and keeps. Only some of them are its children.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use callqueue::{Co, Task, WaitError};

use super::actions::{cancel_these, victim};
use super::bell::Bell;
use super::model::{State, Work, WorkId};
use super::script::{Output, Script};
use super::work::Token;
use super::{byte, pushes, tasks, with};

/// With the ties, this keeps chains short of 16 nested cancels, beyond which dropping is not eager.
const MAX_KEPT: usize = 5;

pub struct Kept {
    id: WorkId,
    keeper: WorkId,
    is_child: bool,
    /// From its last poll.
    bell: Option<Arc<Bell>>,
    /// `None` once its output has been read.
    task: Option<Task<Output>>,
}

impl Kept {
    pub fn start(keeper: WorkId, co: &Co) -> Option<Self> {
        let Work { scope, doomed, .. } = with(|driver| driver.model.works[keeper].clone());
        let (key, way) = (byte() % 4, byte() % 8);
        if with(|driver| driver.kept_tasks >= MAX_KEPT || driver.restarts.contains(&(scope, key))) {
            return None;
        }
        let (work, mut kept) = (Work { replaces: way == 7, ..Work::coroutine(scope, key) }, None);
        with(|driver| driver.restarts.extend(work.replaces.then_some((scope, key))));
        pushes::offer(work, |id| {
            let token = Token::<13, u8>::new(id);
            let script = move |co| Script::new(co, token);
            let task = Some(match way {
                0..6 => co.spawn(key, script)?,
                6 => co.deferrer().spawn(key, script)?,
                _ => co.restart(key, script)?,
            });
            with(|driver| driver.kept_tasks += 1);
            kept = Some(Self { id, keeper, is_child: way < 6 && !doomed, bell: None, task });
            Ok(())
        });
        with(|driver| (way == 7).then(|| driver.restarts.pop()));
        kept
    }

    pub fn cancel(&self) {
        cancel_these(&victim(self.id), || self.task.as_ref().is_some_and(Task::cancel).into());
    }

    /// Gives whether the task was cancelled, once it has ended.
    pub fn poll(&mut self, waker: &Waker) -> Poll<bool> {
        let state = with(|driver| driver.model.works[self.id].state);
        let bell = Bell::new(Some((self.keeper, waker.clone())));
        let old = self.bell.replace(bell.clone());
        assert!(state != State::Dropped || old.is_none_or(|it| it.has_rung()), "a wake was lost");
        let task = Pin::new(self.task.as_mut().expect("it is dropped once it is ready"));
        let poll = task.poll(&mut Context::from_waker(&bell.into()));
        assert_eq!(poll.is_ready(), state == State::Dropped);
        poll.map(|given| {
            self.task = None;
            let was_cancelled = matches!(given, Err(WaitError::Cancelled));
            tasks::check_given(self.id, given);
            was_cancelled
        })
    }

    /// Whether an unpolled child ends if its running parent is cancelled and drops it is not promised.
    pub fn can_be_dropped_early(&self) -> bool {
        self.bell.is_some() || !with(|driver| driver.model.works[self.keeper].doomed)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let parent = with(|driver| {
            driver.kept_tasks -= 1;
            driver.model.works[self.keeper].clone()
        });
        let Some(task) = self.task.take() else { return };
        let cancels = self.is_child && (self.bell.is_some() || parent.doomed || parent.panicked);
        let victims = if cancels { victim(self.id) } else { Vec::new() };
        with(|driver| {
            driver.model.drop_task(self.id);
            if driver.model.works[self.id].is_pending() {
                driver.model.saw(if cancels { "a child that ends" } else { "a task that runs on" });
            }
        });
        cancel_these(&victims, || {
            drop(task);
            victims.len()
        });
    }
}
