//! Signals. The times are per handler that runs, or per listener that hears.

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;

use callqueue::Signal;
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

use crate::coroutines::{tokio_set, yield_until};
use crate::harness::SINK;
use crate::race::{Race, contestant, race};
use crate::today::roomy_queue;
use crate::versions::NAMES;

const LISTENERS: u64 = 1000;
/// The channels' capacity. Each value is heard before the next is sent.
const CAPACITY: usize = 16;

fn connections(count: u64) -> impl FnMut() {
    let (mut queue, signal) = (roomy_queue::<()>(), Signal::new());
    for n in 0..count {
        queue.connect("on_hit", &signal, move |_, value: u64| SINK.add(n ^ value)).unwrap();
    }
    move || {
        signal.emit(black_box(7)).unwrap();
        queue.flush(&mut ()).unwrap();
    }
}

/// Like ours, these handlers are `FnMut`, and outlive their signal while a call waits.
fn boxed_handlers(count: u64) -> impl FnMut() {
    type Handler = Rc<RefCell<dyn FnMut(u64)>>;
    let handler = |n| Rc::new(RefCell::new(move |value| SINK.add(n ^ value))) as Handler;
    let handlers = black_box(Vec::from_iter((0..count).map(handler)));
    let mut calls = Vec::<Box<dyn FnOnce()>>::new();
    move || {
        let value = black_box(7);
        for handler in &handlers {
            let handler = Rc::clone(handler);
            calls.push(Box::new(move || handler.borrow_mut()(value)));
        }
        calls.drain(..).for_each(|call| call());
    }
}

fn listeners() -> impl FnMut() {
    let (mut queue, signal) = (roomy_queue::<()>(), Signal::new());
    for n in 0..LISTENERS {
        let mut listener = signal.listen();
        let hear = async move |_| {
            while let Some(value) = listener.next().await {
                SINK.add(value);
            }
        };
        queue.spawn(n, hear).unwrap();
    }
    move || {
        signal.emit(black_box(7)).unwrap();
        queue.flush(&mut ()).unwrap();
    }
}

async fn hear_tokio(mut receiver: tokio::sync::broadcast::Receiver<u64>) {
    while let Ok(value) = receiver.recv().await {
        SINK.add(value);
    }
}

fn tokio_on_a_set() -> impl FnMut() {
    let ((runtime, set), sender) = (tokio_set(), tokio::sync::broadcast::Sender::new(CAPACITY));
    (0..LISTENERS).for_each(|_| drop(set.spawn_local(hear_tokio(sender.subscribe()))));
    move || {
        // Waking from inside the set takes tokio's local queue, which has no lock.
        set.block_on(&runtime, async {
            let goal = SINK.total().wrapping_add(7 * LISTENERS);
            sender.send(black_box(7)).unwrap();
            yield_until(|| SINK.total() == goal).await;
        });
    }
}

fn tokio_on_a_pool() -> impl FnMut() {
    let (mut pool, sender) = (LocalPool::new(), tokio::sync::broadcast::Sender::new(CAPACITY));
    (0..LISTENERS)
        .for_each(|_| pool.spawner().spawn_local(hear_tokio(sender.subscribe())).unwrap());
    move || {
        sender.send(black_box(7)).unwrap();
        pool.run_until_stalled();
    }
}

fn async_broadcast_on_a_pool() -> impl FnMut() {
    let (mut pool, (sender, receiver)) = (LocalPool::new(), async_broadcast::broadcast(CAPACITY));
    for mut receiver in std::iter::repeat_n(receiver, LISTENERS as usize) {
        let hear = async move {
            while let Ok(value) = receiver.recv_direct().await {
                SINK.add(value);
            }
        };
        pool.spawner().spawn_local(hear).unwrap();
    }
    move || {
        sender.try_broadcast(black_box(7)).unwrap();
        pool.run_until_stalled();
    }
}

pub fn races() -> Vec<Race> {
    let emit = |work, count| {
        let peer = contestant("Vec<Rc> and Vec<Box>", move || boxed_handlers(count));
        race(work, count, vec![contestant(NAMES[0], move || connections(count))], vec![peer])
    };
    let channels = vec![
        contestant("tokio broadcast, LocalSet", tokio_on_a_set),
        contestant("tokio broadcast, LocalPool", tokio_on_a_pool),
        contestant("async-broadcast, LocalPool", async_broadcast_on_a_pool),
    ];
    let ours = vec![contestant(NAMES[0], listeners)];
    vec![
        emit("An emit to 1 connection, and the flush", 1),
        emit("An emit to 100 connections, and the flush", 100),
        race("1,000 listeners woken by an emit", LISTENERS, ours, channels),
    ]
}
