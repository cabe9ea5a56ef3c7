//! The oracle: a simulation that has no frames, and uses nothing of the crate.
//!
//! It runs what is ready, and then jumps to the earliest deadline.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::play::{self, Actor, Event, Stage};
use super::script::{BELLS, Deed, Micros, Script, Steps, TIMERS};

/// A place in `State::jobs`.
type JobId = usize;

enum Body {
    Call(Rc<[Deed]>),
    Coroutine(Pin<Box<dyn Future<Output = ()>>>),
}

#[derive(Default)]
struct Job {
    /// `None` while it runs, and once it has ended.
    body: Option<Body>,
    has_ended: bool,
    name: Option<usize>,
    awaited_by: Option<JobId>,
    /// That of a timer.
    deadline: Micros,
    /// When it was last woken although it was ready.
    woken_twice_at: Option<Micros>,
}

/// Somebody who waits for a deadline or a bell.
struct Alert {
    number: usize,
    job: JobId,
    cause: Cause,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Deadline(Micros),
    Bell(usize),
}

#[derive(Default)]
struct State {
    now: Micros,
    jobs: Vec<Job>,
    ready: VecDeque<JobId>,
    /// Oldest first, which is the order of ties.
    alerts: Vec<Alert>,
    alerts_made: usize,
    timers: [Option<JobId>; TIMERS],
    log: Vec<(Micros, Event)>,
    unclear_from: Option<Micros>,
}

impl State {
    fn add(&mut self, job: Job) -> JobId {
        self.jobs.push(job);
        self.jobs.len() - 1
    }

    fn wake(&mut self, job: JobId) {
        if self.ready.contains(&job) {
            self.jobs[job].woken_twice_at = Some(self.now);
            return;
        }
        // The spare wake may cause a further poll, which would come before this one.
        if self.jobs[job].woken_twice_at.take() == Some(self.now) && !self.ready.is_empty() {
            self.unclear_from.get_or_insert(self.now);
        }
        self.ready.push_back(job);
    }

    fn add_alert(&mut self, job: JobId, cause: Cause) -> usize {
        self.alerts_made += 1;
        self.alerts.push(Alert { number: self.alerts_made, job, cause });
        self.alerts_made
    }

    fn raise(&mut self, cause: Cause) {
        let (raised, rest) = self.alerts.drain(..).partition(|alert| alert.cause == cause);
        self.alerts = rest;
        for Alert { job, .. } in Vec::into_iter(raised) {
            // Equal deadlines share a resume.
            if matches!(cause, Cause::Bell(_)) || !self.ready.contains(&job) {
                self.wake(job);
            }
        }
    }

    fn forget(&mut self, job: JobId) {
        self.alerts.retain(|alert| alert.job != job);
        self.ready.retain(|&other| other != job);
    }

    fn set_timer(&mut self, job: JobId, delay: Micros) {
        self.forget(job);
        self.jobs[job].deadline = self.now + delay;
        self.add_alert(job, Cause::Deadline(self.now + delay));
    }

    fn waiting_timer(&self, timer: usize) -> Option<JobId> {
        self.timers[timer].filter(|&job| self.jobs[job].body.is_some())
    }

    fn next_deadline(&self) -> Option<Micros> {
        let deadline = |alert: &Alert| match alert.cause {
            Cause::Deadline(time) => Some(time),
            Cause::Bell(_) => None,
        };
        self.alerts.iter().filter_map(deadline).min()
    }
}

#[derive(Clone)]
struct EventList {
    state: Rc<RefCell<State>>,
    on_alarm: Rc<[Deed]>,
    rings: Rc<[Cell<usize>; BELLS]>,
    /// The coroutine that this handle belongs to, if any.
    job: JobId,
}

/// Runs when it is dropped.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl EventList {
    fn with<R>(&self, action: impl FnOnce(&mut State) -> R) -> R {
        action(&mut self.state.borrow_mut())
    }

    fn now(&self) -> Micros {
        self.with(|state| state.now)
    }

    fn add_call(&self, deeds: &Rc<[Deed]>) -> JobId {
        self.with(|state| {
            state.add(Job { body: Some(Body::Call(deeds.clone())), ..Job::default() })
        })
    }

    fn push(&self, deeds: &Rc<[Deed]>) {
        let job = self.add_call(deeds);
        self.with(|state| state.wake(job));
    }

    fn spawn(&self, name: Option<usize>, steps: Steps) -> JobId {
        self.with(|state| {
            let actor = Self { job: state.jobs.len(), ..self.clone() };
            let future = Box::pin(async move { play::steps(&actor, &steps).await });
            let job =
                state.add(Job { body: Some(Body::Coroutine(future)), name, ..Job::default() });
            state.wake(job);
            job
        })
    }

    fn end(&self, job: JobId) {
        let body = self.with(|state| {
            state.forget(job);
            state.jobs[job].has_ended = true;
            state.jobs[job].awaited_by.take().inspect(|&other| state.wake(other));
            state.jobs[job].body.take()
        });
        drop(body);
    }

    fn run(&self, job: JobId) {
        match self.with(|state| state.jobs[job].body.take()).expect("it has not ended") {
            Body::Call(deeds) => play::call(self, &deeds),
            Body::Coroutine(mut future) => {
                if future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
                    return self.with(|state| state.jobs[job].body = Some(Body::Coroutine(future)));
                }
            }
        }
        self.end(job);
    }

    /// `cause` wakes this coroutine, unless the wait has been dropped by then.
    async fn wait(&self, cause: Cause, is_over: impl Fn() -> bool) {
        if !is_over() {
            let number = self.with(|state| state.add_alert(self.job, cause));
            let _withdraw = Finally(|| self.with(|it| it.alerts.retain(|it| it.number != number)));
            poll_fn(|_| if is_over() { Poll::Ready(()) } else { Poll::Pending }).await;
        }
    }

    fn sleep_until(&self, time: Micros) -> impl Future<Output = ()> {
        self.wait(Cause::Deadline(time), move || self.now() >= time)
    }

    async fn await_job(&self, job: JobId) {
        self.with(|state| state.jobs[job].awaited_by = Some(self.job));
        let _lose_interest = Finally(|| self.with(|state| state.jobs[job].awaited_by = None));
        let has_ended = || self.with(|state| state.jobs[job].has_ended);
        poll_fn(|_| if has_ended() { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}

impl Stage for EventList {
    fn log(&self, event: Event) {
        self.with(|state| state.log.push((state.now, event)));
    }

    fn perform(&self, deed: &Deed) -> u64 {
        match deed {
            Deed::Spawn { name, steps, .. } => _ = self.spawn(Some(*name), steps.clone()),
            Deed::Push { deeds, .. } => self.push(deeds),
            Deed::SetTimer { timer, delay, deeds, .. } => {
                let job = self.add_call(deeds);
                self.with(|state| state.timers[*timer] = Some(job));
                self.with(|state| state.set_timer(job, *delay));
            }
            Deed::MoveTimer(timer, delay) => {
                let Some(job) = self.with(|it| it.waiting_timer(*timer)) else { return 0 };
                let left = self.with(|state| state.jobs[job].deadline - state.now);
                self.with(|state| state.set_timer(job, *delay));
                return 1 + left;
            }
            Deed::CancelTimer(timer) => {
                let job = self.with(|state| state.waiting_timer(*timer));
                return job.map(|job| self.end(job)).is_some().into();
            }
            Deed::Stop(name) => {
                let is_victim = |job: &Job| job.name == Some(*name) && !job.has_ended;
                let victims: Vec<_> = self.with(|it| {
                    (0..it.jobs.len()).filter(|&job| is_victim(&it.jobs[job])).collect()
                });
                victims.iter().for_each(|&job| self.end(job));
                return victims.len() as u64;
            }
            Deed::RingBell(bell) => {
                self.rings[*bell].set(self.rings[*bell].get() + 1);
                self.with(|state| state.raise(Cause::Bell(*bell)));
            }
            Deed::RaiseAlarm => self.push(&self.on_alarm),
        }
        0
    }
}

struct Interval {
    list: EventList,
    next: Micros,
    period: Micros,
}

impl Actor for EventList {
    type Interval = Interval;

    async fn yield_now(&self) {
        self.with(|state| state.wake(self.job));
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        poll_fn(|_| polls.next().unwrap()).await;
    }

    fn sleep(&self, length: Micros) -> impl Future<Output = ()> {
        self.sleep_until(self.now() + length)
    }

    fn sleep_to_beat(&self, beat: Micros) -> impl Future<Output = ()> {
        self.sleep_until((self.now() / beat + 1) * beat)
    }

    fn tween(&self, length: Micros) -> impl Future<Output = ()> {
        self.sleep(length)
    }

    fn timeout<F: Future>(
        &self,
        length: Micros,
        inner: F,
    ) -> impl Future<Output = Option<F::Output>> {
        play::race(inner, self.sleep(length))
    }

    fn interval(&self, period: Micros) -> Interval {
        Interval { list: self.clone(), next: self.now() + period, period }
    }

    async fn tick(Interval { list, next, period }: &mut Interval) -> u32 {
        list.sleep_until(*next).await;
        let count = 1 + (list.now() - *next) / *period;
        *next += count * *period;
        count as u32
    }

    async fn child(&self, steps: Steps) {
        let job = self.spawn(None, steps);
        let _cancel = Finally(|| self.end(job));
        self.await_job(job).await;
    }

    async fn errand(&self, _: usize, steps: Steps) {
        self.await_job(self.spawn(None, steps)).await;
    }

    async fn bell(&self, bell: usize) {
        let heard = self.rings[bell].get();
        self.wait(Cause::Bell(bell), || self.rings[bell].get() > heard).await;
    }
}

pub struct Expected {
    pub log: Vec<(Micros, Event)>,
    /// All that had a turn, in order.
    pub deadlines: Vec<Micros>,
    /// From this time on, the promises allow more than one order, whatever the frame rate.
    pub unclear_from: Option<Micros>,
}

pub fn run(script: &Script) -> Expected {
    let (state, rings) = Default::default();
    let list = EventList { state, rings, on_alarm: script.on_alarm.clone(), job: JobId::MAX };
    let mut deadlines = Vec::new();
    play::call(&list, &script.opening);
    loop {
        while let Some(job) = list.with(|state| state.ready.pop_front()) {
            list.run(job);
        }
        let Some(deadline) = list.with(|state| state.next_deadline()) else { break };
        deadlines.push(deadline);
        list.with(|state| state.now = deadline);
        list.with(|state| state.raise(Cause::Deadline(deadline)));
    }
    let (log, unclear_from) = list.with(|it| (std::mem::take(&mut it.log), it.unclear_from));
    // Those that await a bell for good hold the list.
    (0..list.with(|state| state.jobs.len())).for_each(|job| list.end(job));
    Expected { log, deadlines, unclear_from }
}
