//! Plays a script on any stage, and says what goes into the log.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use super::script::{Deed, Micros, Step, Steps};

/// What has ended, by its address in the script, and with what result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    what: usize,
    result: u64,
}

impl Event {
    fn new<T>(what: &T, result: u64) -> Self {
        Self { what: std::ptr::from_ref(what).addr(), result }
    }
}

/// What a call or a coroutine can do.
pub trait Stage {
    fn log(&self, event: Event);
    /// Gives what the deed found out, such as the time that a timer had left.
    fn perform(&self, deed: &Deed) -> u64;
}

/// What only a coroutine can do. Each wait begins when it is made, and not at its first poll.
pub trait Actor: Stage {
    type Interval;

    fn yield_now(&self) -> impl Future<Output = ()>;
    fn sleep(&self, length: Micros) -> impl Future<Output = ()>;
    fn sleep_to_beat(&self, beat: Micros) -> impl Future<Output = ()>;
    fn tween(&self, length: Micros) -> impl Future<Output = ()>;
    fn timeout<F: Future>(
        &self,
        length: Micros,
        inner: F,
    ) -> impl Future<Output = Option<F::Output>>;
    fn interval(&self, period: Micros) -> Self::Interval;
    fn tick(interval: &mut Self::Interval) -> impl Future<Output = u32>;
    fn child(&self, steps: Steps) -> impl Future<Output = ()>;
    fn errand(&self, scope: usize, steps: Steps) -> impl Future<Output = ()>;
    fn bell(&self, bell: usize) -> impl Future<Output = ()>;
}

pub fn call(stage: &impl Stage, deeds: &[Deed]) {
    // An empty list has an address too, so a call that does nothing still shows.
    stage.log(Event { what: deeds.as_ptr().addr(), result: u64::MAX });
    deeds.iter().for_each(|deed| stage.log(Event::new(deed, stage.perform(deed))));
}

pub fn steps<'a, A: Actor>(
    actor: &'a A,
    steps: &'a [Step],
) -> Pin<Box<dyn Future<Output = ()> + 'a>> {
    Box::pin(async move {
        for next in steps {
            let result = step(actor, next).await;
            actor.log(Event::new(next, result));
        }
    })
}

async fn step<A: Actor>(actor: &A, step: &Step) -> u64 {
    match step {
        Step::Do(deed) => return actor.perform(deed),
        Step::Yield => actor.yield_now().await,
        Step::Sleep(length) => actor.sleep(*length).await,
        Step::SleepToBeat(beat) => actor.sleep_to_beat(*beat).await,
        Step::Tween(length) => actor.tween(*length).await,
        Step::LateSleep(length, first) => {
            let sleep = actor.sleep(*length);
            steps(actor, first).await;
            sleep.await;
        }
        Step::Timeout(length, inner) => {
            return actor.timeout(*length, steps(actor, inner)).await.is_some().into();
        }
        Step::Ticks { period, times, patience, steps: after_each } => {
            let mut interval = actor.interval(*period);
            for _ in 0..*times {
                let count = match *patience {
                    Some(length) => actor.timeout(length, A::tick(&mut interval)).await,
                    None => Some(A::tick(&mut interval).await),
                };
                actor.log(Event::new(period, count.unwrap_or(0).into()));
                steps(actor, after_each).await;
            }
        }
        Step::Race([one, other]) => {
            return race(steps(actor, one), steps(actor, other)).await.is_some().into();
        }
        Step::Join(both) => {
            let mut left = Vec::from_iter(both.iter().map(|inner| steps(actor, inner)));
            poll_fn(|context| {
                left.retain_mut(|it| it.as_mut().poll(context).is_pending());
                if left.is_empty() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await;
        }
        Step::Relayed(inner) => {
            let mut inner = steps(actor, inner);
            poll_fn(|context| {
                let waker = Arc::new(Relay(context.waker().clone())).into();
                inner.as_mut().poll(&mut Context::from_waker(&waker))
            })
            .await;
        }
        Step::Child(inner) => actor.child(inner.clone()).await,
        Step::Errand(scope, inner) => actor.errand(*scope, inner.clone()).await,
        Step::AwaitBell(bell) => actor.bell(*bell).await,
    }
    0
}

/// `None` if the rival ends first. The favourite wins a tie.
pub async fn race<F: Future>(favourite: F, rival: impl Future) -> Option<F::Output> {
    let (mut favourite, mut rival) = (pin!(favourite), pin!(rival));
    poll_fn(|context| match favourite.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending => rival.as_mut().poll(context).map(|_| None),
    })
    .await
}

struct Relay(Waker);

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        self.0.wake_by_ref();
    }
}
