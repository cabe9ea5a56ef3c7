//! The tasks that a coroutine starts and keeps. Only some of them are its children.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use callqueue::{Co, Task};

use super::actions::{cancel_these, victim};
use super::bell::Bell;
use super::model::{State, Work, WorkId};
use super::script::{Output, Script};
use super::work::Token;
use super::{by_hand, byte, one_of, pushes, tasks, with};

/// With the ties, this keeps chains short of 16 nested cancels, beyond which dropping is not eager.
const MAX_KEPT: usize = 5;

pub struct Kept {
    id: WorkId,
    keeper: WorkId,
    was_polled: bool,
    /// From its last poll, unless that was with the keeper's own waker.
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
        // One that a destructor has started during a panic cannot tell that from a panic of its own.
        let parent = (way < 6 && !doomed && !std::thread::panicking()).then_some(keeper);
        let (work, mut kept) =
            (Work { replaces: way == 7, parent, ..Work::coroutine(scope, key) }, None);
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
            kept = Some(Self { id, keeper, was_polled: false, bell: None, task });
            Ok(())
        });
        with(|driver| (way == 7).then(|| driver.restarts.pop()));
        kept
    }

    pub fn cancel(&self) {
        cancel_these(&victim(self.id), || self.task.as_ref().is_some_and(Task::cancel).into());
    }

    pub fn start_now(&self) {
        self.task.iter().for_each(|task| by_hand::start_now(self.id, task));
    }

    pub fn detach(&mut self) {
        with(|driver| driver.model.detach(self.id));
        let by_guard = one_of([false, true]);
        let detach =
            |task: Task<_>| if by_guard { task.cancel_on_drop().detach() } else { task.detach() };
        self.task = self.task.take().map(detach);
    }

    /// Hands the task to whatever code picks it up. One that has been polled is dropped instead.
    pub fn give_away(mut self) {
        if let Some(task) = self.task.take_if(|_| !self.was_polled) {
            tasks::keep(self.id, tasks::Handle::Coroutine(task));
        }
    }

    pub fn poll(&mut self, waker: &Waker) -> Poll<()> {
        let bell = (byte() % 2 == 0).then(|| Bell::new(Some((self.keeper, waker.clone()))));
        let state = with(|driver| {
            let work = &mut driver.model.works[self.id];
            (work.is_held, work.awaited_by) = (true, bell.is_none().then_some(self.keeper));
            work.state
        });
        let waker = bell.clone().map_or_else(|| waker.clone(), Waker::from);
        let old = std::mem::replace(&mut self.bell, bell);
        self.was_polled = true;
        assert!(state != State::Dropped || old.is_none_or(|it| it.has_rung()), "a wake was lost");
        let task = Pin::new(self.task.as_mut().expect("it is dropped once it is ready"));
        let poll = task.poll(&mut Context::from_waker(&waker));
        assert_eq!(poll.is_ready(), state == State::Dropped);
        poll.map(|given| {
            self.task = None;
            tasks::check_given(self.id, given);
        })
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        with(|driver| driver.kept_tasks -= 1);
        if let Some(task) = self.task.take() {
            tasks::let_go(self.id, task);
        }
    }
}
