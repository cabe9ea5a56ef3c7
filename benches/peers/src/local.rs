//! Push and flush on one thread.

use std::collections::VecDeque;
use std::hint::black_box;
use std::time::{Duration, Instant};

use bevy_ecs::world::{CommandQueue, World};
use stakker::Stakker;

use crate::harness::{SINK, SINKS};
use crate::race::{Contestant, FLOOR, Race, contestant, race};

pub const CHAIN: u64 = 1_000_000;
/// An empty flush is too short to time through a `dyn` call.
const EMPTY_FLUSHES: u64 = 1000;
pub const BUDGET: Duration = Duration::from_micros(100);

pub trait Queue: 'static {
    fn push(&mut self, call: impl FnOnce() + Send + 'static);
    fn flush(&mut self);
}

impl Queue for (Stakker, Instant) {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        self.0.defer(move |_| call());
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.0.run(self.1, false);
    }
}

impl Queue for (CommandQueue, World) {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        self.0.push(move |_: &mut World| call());
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.0.apply(&mut self.1);
    }
}

impl Queue for Vec<Box<dyn FnOnce()>> {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        Vec::push(self, Box::new(call));
    }

    #[inline(always)]
    fn flush(&mut self) {
        self.drain(..).for_each(|call| call());
    }
}

/// Flushes in slices of `BUDGET`, and reads the clock after each call.
struct Budgeted(VecDeque<Box<dyn FnOnce()>>);

impl Queue for Budgeted {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        self.0.push_back(Box::new(call));
    }

    fn flush(&mut self) {
        while !self.0.is_empty() {
            let deadline = Instant::now() + BUDGET;
            while let Some(call) = self.0.pop_front() {
                call();
                if Instant::now() >= deadline {
                    break;
                }
            }
        }
    }
}

pub trait Load: Clone + 'static {
    fn run(&self, queue: &mut impl Queue);
}

fn stakker() -> (Stakker, Instant) {
    let now = Instant::now();
    (Stakker::new(now), now)
}

pub fn peers(load: impl Load) -> Vec<Contestant> {
    fn enter<Q: Queue>(name: &'static str, load: impl Load, new: fn() -> Q) -> Contestant {
        contestant(name, move || {
            let mut queue = new();
            move || load.run(&mut queue)
        })
    }
    vec![
        enter("stakker", load.clone(), stakker),
        enter("bevy_ecs", load.clone(), || (CommandQueue::default(), World::new())),
        enter("Vec<Box>", load, Vec::<Box<dyn FnOnce()>>::new),
    ]
}

/// The calls take turns over `COUNTERS` sinks. With one, each waits for the store of the one before.
#[derive(Clone)]
pub struct OneType<const COUNTERS: usize>(pub u64);

impl<const COUNTERS: usize> OneType<COUNTERS> {
    #[inline(always)]
    fn call(n: u64, salt: u64) {
        SINKS[n as usize % COUNTERS].add(n ^ salt);
    }
}

impl<const COUNTERS: usize> Load for OneType<COUNTERS> {
    fn run(&self, queue: &mut impl Queue) {
        let salt = black_box(7);
        for n in 0..self.0 {
            queue.push(move || Self::call(n, salt));
        }
        queue.flush();
    }
}

fn one_type<const COUNTERS: usize>(work: &str, calls: u64) -> Race {
    let mut typed = Vec::new();
    let mut others = peers(OneType::<COUNTERS>(calls));
    let floor = move || {
        let salt = black_box(7);
        for n in 0..calls {
            typed.push((n, salt));
        }
        black_box(&mut typed).drain(..).for_each(|(n, salt)| OneType::<COUNTERS>::call(n, salt));
    };
    others.push(contestant(FLOOR, || floor));
    race(
        work,
        calls,
        enter!(ours::local::plain(ours::roomy_queue(), OneType::<COUNTERS>(calls))),
        others,
    )
}

/// The type of each call, drawn once, so that every frame repeats the order.
#[derive(Clone)]
struct Mixed(Vec<u8>);

impl Mixed {
    fn new(calls: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        Self((0..calls).map(|_| random.u8(..4)).collect())
    }
}

impl Load for Mixed {
    fn run(&self, queue: &mut impl Queue) {
        for (n, kind) in (0_u64..).zip(&self.0) {
            let (two, four, eight) = ([n; 2], [n; 4], [n; 8]);
            match kind {
                0 => queue.push(|| SINK.add(1)),
                1 => queue.push(move || SINK.add(two.iter().sum())),
                2 => queue.push(move || SINK.add(four.iter().sum())),
                _ => queue.push(move || SINK.add(eight.iter().sum())),
            }
        }
        queue.flush();
    }
}

fn mixed(work: &str, calls: u64) -> Race {
    enum Typed {
        None,
        Two([u64; 2]),
        Four([u64; 4]),
        Eight([u64; 8]),
    }
    let (load, mut typed) = (Mixed::new(calls), Vec::new());
    let mut others = peers(load.clone());
    let floor = move || {
        for (n, kind) in (0_u64..).zip(&load.0) {
            match kind {
                0 => typed.push(Typed::None),
                1 => typed.push(Typed::Two([n; 2])),
                2 => typed.push(Typed::Four([n; 4])),
                _ => typed.push(Typed::Eight([n; 8])),
            }
        }
        for call in black_box(&typed) {
            match call {
                Typed::None => SINK.add(1),
                Typed::Two(two) => SINK.add(two.iter().sum()),
                Typed::Four(four) => SINK.add(four.iter().sum()),
                Typed::Eight(eight) => SINK.add(eight.iter().sum()),
            }
        }
        typed.clear();
    };
    others.push(contestant(FLOOR, || floor));
    race(work, calls, enter!(ours::local::plain(ours::roomy_queue(), Mixed::new(calls))), others)
}

#[derive(Clone)]
struct Empty;

impl Load for Empty {
    fn run(&self, queue: &mut impl Queue) {
        for _ in 0..EMPTY_FLUSHES {
            black_box(&mut *queue).flush();
        }
    }
}

/// bevy_ecs is left out, as it recurses and overflows the stack.
fn chain_peers() -> Vec<Contestant> {
    fn deferred(stakker: &mut Stakker, left: u64, salt: u64) {
        SINK.add(salt);
        if left > 0 {
            stakker.defer(move |stakker| deferred(stakker, left - 1, salt));
        }
    }
    type Boxed = Box<dyn FnOnce(&mut Back)>;
    struct Back(Vec<Boxed>);
    fn boxed(back: &mut Back, left: u64, salt: u64) {
        SINK.add(salt);
        if left > 0 {
            back.0.push(Box::new(move |back| boxed(back, left - 1, salt)));
        }
    }

    vec![
        contestant("stakker", || {
            let (mut stakker, now) = stakker();
            move || {
                deferred(&mut stakker, CHAIN, black_box(7));
                stakker.run(now, false);
            }
        }),
        contestant("Vec<Box>", || {
            let (mut front, mut back) = (Vec::new(), Back(Vec::new()));
            move || {
                boxed(&mut back, CHAIN, black_box(7));
                while !back.0.is_empty() {
                    std::mem::swap(&mut front, &mut back.0);
                    front.drain(..).for_each(|call| call(&mut back));
                }
            }
        }),
    ]
}

fn budgeted() -> Race {
    const CALLS: u64 = 10_000;
    let ours = enter!(ours::local::budgeted(OneType::<16>(CALLS)));
    let mut queue = Budgeted(VecDeque::new());
    let peer = contestant("VecDeque<Box>", || move || OneType::<16>(CALLS).run(&mut queue));
    race("10,000 calls in flushes of 100 µs", CALLS, ours, vec![peer])
}

pub fn races() -> Vec<Race> {
    let chain = enter!(ours::local::chain(ours::roomy_queue()));
    let empty = enter!(ours::local::plain(ours::roomy_queue(), Empty));
    vec![
        one_type::<16>("1,000 calls of one type", 1000),
        one_type::<1>("The same, all on one counter", 1000),
        one_type::<16>("1,000,000 calls of one type", 1_000_000),
        mixed("1,000 calls of 4 types", 1000),
        mixed("100,000 calls of 4 types", 100_000),
        race("A chain of 1,000,000", CHAIN, chain, chain_peers()),
        race("An empty flush", EMPTY_FLUSHES, empty, peers(Empty)),
        budgeted(),
    ]
}
