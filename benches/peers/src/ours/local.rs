//! Push and flush on one thread.

use std::hint::black_box;

use super::roomy_queue;
use super::subject::{CallQueue, Deferrer};
use crate::harness::SINK;
use crate::local::{BUDGET, CHAIN, Load, Queue};

impl Queue for CallQueue {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        Deferrer::push(self, move |_| call()).unwrap();
    }

    #[inline(always)]
    fn flush(&mut self) {
        CallQueue::flush(self, &mut ()).unwrap();
    }
}

pub fn plain(mut queue: CallQueue, load: impl Load) -> impl FnMut() {
    move || load.run(&mut queue)
}

struct Budgeted(CallQueue);

impl Queue for Budgeted {
    #[inline(always)]
    fn push(&mut self, call: impl FnOnce() + Send + 'static) {
        Queue::push(&mut self.0, call);
    }

    fn flush(&mut self) {
        while self.0.flush_for(&mut (), BUDGET).unwrap().remaining {}
    }
}

pub fn budgeted(load: impl Load) -> impl FnMut() {
    let mut queue = Budgeted(roomy_queue());
    move || load.run(&mut queue)
}

pub struct World(Deferrer<World>);

pub fn chain(mut queue: CallQueue<World>) -> impl FnMut() {
    fn link(world: &mut World, left: u64, salt: u64) {
        SINK.add(salt);
        if left > 0 {
            world.0.push(move |world| link(world, left - 1, salt)).unwrap();
        }
    }
    let mut world = World(queue.deferrer());
    move || {
        link(&mut world, CHAIN, black_box(7));
        queue.flush(&mut world).unwrap();
    }
}
