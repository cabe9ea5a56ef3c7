//! The crate as a stage for scripts.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer, Interval, Scope, Signal, Task};

use super::play::{self, Actor, Event, Stage};
use super::script::{BELLS, Deed, GRAIN, Micros, SCOPES, Script, Steps, TIMERS};

/// An event, and the clock of the scope that logged it.
#[derive(Debug)]
pub struct Entry {
    pub event: Event,
    pub speed: u64,
    pub now: Duration,
    pub overshoot: Duration,
}

struct Props {
    root: Deferrer,
    scopes: [Deferrer; SCOPES],
    speeds: [u64; SCOPES],
    /// Each with its scope.
    timers: RefCell<[Option<(usize, Task)>; TIMERS]>,
    bells: [Signal; BELLS],
    alarm: Signal,
    log: RefCell<Vec<Entry>>,
}

pub struct Game {
    pub queue: CallQueue,
    props: Rc<Props>,
    _scopes: Vec<Scope>,
}

impl Game {
    /// Plays the opening, without a flush.
    pub fn new(script: &Script) -> Self {
        // On a busy machine, the limit by the wall clock would cut chains of waits.
        let queue = CallQueue::with_config(Config::new().runaway_time(Duration::MAX));
        queue.set_time_scale(script.queue_scale).unwrap();
        // The last scope lies in the first, so that scales multiply too.
        let mut scopes = Vec::from_iter((1..SCOPES).map(|name| queue.scope(name)));
        scopes.push(scopes[0].scope("inner"));
        for (place, scope) in scopes.iter().enumerate() {
            let outer = if place == SCOPES - 1 { script.speeds[0] } else { 100 };
            scope.set_time_scale(script.speeds[place] as f64 / outer as f64).unwrap();
        }
        let (timers, bells, alarm, log) = Default::default();
        let props = Rc::new(Props {
            root: queue.deferrer(),
            scopes: std::array::from_fn(|place| scopes[place].deferrer()),
            speeds: script.speeds,
            timers,
            bells,
            alarm,
            log,
        });
        let stage = Place { props: props.clone(), scope: 0 };
        let (handler_stage, on_alarm) = (stage.clone(), script.on_alarm.clone());
        let handler = move |(): &mut (), ()| play::call(&handler_stage, &on_alarm);
        queue.connect("alarm", &props.alarm, handler).unwrap();
        play::call(&stage, &script.opening);
        Self { queue, props, _scopes: scopes }
    }

    pub fn take_log(&self) -> Vec<Entry> {
        self.props.log.take()
    }
}

/// In the time of a scope of that speed.
pub fn scaled(length: Micros, speed: u64) -> Duration {
    Duration::from_micros(length * speed / 100)
}

/// One scope of the game.
#[derive(Clone)]
struct Place {
    props: Rc<Props>,
    scope: usize,
}

impl Place {
    fn at(&self, scope: usize) -> Self {
        Self { props: self.props.clone(), scope }
    }

    fn handle(&self) -> &Deferrer {
        &self.props.scopes[self.scope]
    }

    fn speed(&self) -> u64 {
        self.props.speeds[self.scope]
    }

    fn scaled(&self, length: Micros) -> Duration {
        scaled(length, self.speed())
    }

    /// To the nearest grain, since a wait may end a little early.
    fn unscaled(&self, time: Duration) -> Micros {
        GRAIN * time.div_duration_f64(self.scaled(GRAIN)).round() as Micros
    }

    fn call(self, deeds: &Rc<[Deed]>) -> impl FnOnce(&mut ()) + use<> {
        let deeds = deeds.clone();
        move |()| play::call(&self, &deeds)
    }

    fn spawn(self, name: usize, steps: Steps) -> Task {
        self.handle().clone().spawn(name, |co| self.play(co, steps)).unwrap()
    }

    async fn play(self, co: Co, steps: Steps) {
        play::steps(&Player { place: self, co }, &steps).await;
    }
}

impl Stage for Place {
    fn log(&self, event: Event) {
        let (now, overshoot) = (self.handle().now(), self.handle().overshoot());
        self.props.log.borrow_mut().push(Entry { event, speed: self.speed(), now, overshoot });
    }

    fn perform(&self, deed: &Deed) -> u64 {
        let Props { root, timers, bells, alarm, .. } = &*self.props;
        match deed {
            Deed::Spawn { scope, name, steps } => _ = self.at(*scope).spawn(*name, steps.clone()),
            Deed::Push { scope, deeds } => {
                self.at(*scope).handle().push(self.at(*scope).call(deeds)).unwrap();
            }
            Deed::SetTimer { timer, scope, delay, deeds } => {
                let place = self.at(*scope);
                let task =
                    place.handle().push_after(place.scaled(*delay), place.clone().call(deeds));
                timers.borrow_mut()[*timer] = Some((*scope, task.unwrap()));
            }
            Deed::MoveTimer(timer, delay) => {
                let Some((scope, task)) = &timers.borrow()[*timer] else { return 0 };
                let (place, left) = (self.at(*scope), task.time_left());
                assert_eq!(task.set_time_left(place.scaled(*delay)), left.is_some());
                return left.map_or(0, |left| 1 + place.unscaled(left));
            }
            Deed::CancelTimer(timer) => {
                return timers.borrow()[*timer].as_ref().is_some_and(|it| it.1.cancel()).into();
            }
            Deed::Stop(name) => return root.stop(*name) as u64,
            Deed::RingBell(bell) => bells[*bell].emit(()).unwrap(),
            Deed::RaiseAlarm => alarm.emit(()).unwrap(),
        }
        0
    }
}

struct Player {
    place: Place,
    co: Co,
}

impl Stage for Player {
    fn log(&self, event: Event) {
        self.place.log(event);
    }

    fn perform(&self, deed: &Deed) -> u64 {
        self.place.perform(deed)
    }
}

impl Actor for Player {
    type Interval = Interval;

    fn yield_now(&self) -> impl Future<Output = ()> {
        self.co.yield_now()
    }

    fn sleep(&self, length: Micros) -> impl Future<Output = ()> {
        self.co.sleep(self.place.scaled(length))
    }

    fn sleep_to_beat(&self, beat: Micros) -> impl Future<Output = ()> {
        let present = self.place.unscaled(self.co.now() - self.co.overshoot());
        self.co.sleep_until(self.place.scaled((present / beat + 1) * beat))
    }

    fn tween(&self, length: Micros) -> impl Future<Output = ()> {
        self.co.tween(self.place.scaled(length), |(), _| {})
    }

    fn timeout<F: Future>(
        &self,
        length: Micros,
        inner: F,
    ) -> impl Future<Output = Option<F::Output>> {
        let timeout = self.co.timeout(self.place.scaled(length), inner);
        async { timeout.await.ok() }
    }

    fn interval(&self, period: Micros) -> Interval {
        self.co.interval(self.place.scaled(period))
    }

    fn tick(interval: &mut Interval) -> impl Future<Output = u32> {
        interval.tick()
    }

    async fn child(&self, steps: Steps) {
        let place = self.place.clone();
        self.co.spawn("child", |co| place.play(co, steps)).unwrap().await.unwrap();
    }

    async fn errand(&self, scope: usize, steps: Steps) {
        // No script stops that name.
        self.place.at(scope).spawn(usize::MAX, steps).await.unwrap();
    }

    async fn bell(&self, bell: usize) {
        self.place.props.bells[bell].listen().next().await;
    }
}
