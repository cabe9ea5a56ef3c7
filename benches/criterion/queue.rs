//! callqueue alone, for catching regressions. `benches/peers` compares it with others.

use std::hint::black_box;
use std::time::Duration;

use callqueue::{CallQueue, Deferrer};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const CALLS: u64 = 1000;

struct World {
    defer: Deferrer<World>,
    sum: u64,
}

/// A 16-byte closure.
fn add(n: u64) -> impl FnOnce(&mut World) + Send {
    let next = n + 1;
    move |world| world.sum = world.sum.wrapping_add(n ^ next)
}

fn chain(world: &mut World, left: u64) {
    if left > 0 {
        world.defer.push(move |world| chain(world, left - 1)).unwrap();
    }
}

/// Measures a frame: an `advance`, the pushes, and a flush.
fn frames<S>(
    criterion: &mut Criterion,
    name: &str,
    set_up: impl FnOnce(&CallQueue<World>) -> S,
    push: impl Fn(&S, u64),
) {
    let mut queue = CallQueue::new();
    let mut world = World { defer: queue.deferrer(), sum: 0 };
    let state = set_up(&queue);
    let mut group = criterion.benchmark_group("frame");
    group.throughput(Throughput::Elements(CALLS)).bench_function(name, |bencher| {
        bencher.iter(|| {
            queue.advance(Duration::from_millis(16));
            (0..black_box(CALLS)).for_each(|n| push(&state, n));
            queue.flush(&mut world).unwrap()
        });
    });
}

fn all(c: &mut Criterion) {
    let deferrer = |queue: &CallQueue<World>| queue.deferrer();
    frames(c, "plain", deferrer, |to, n| to.push(add(n)).unwrap());
    frames(c, "scoped", |queue| queue.scope("owner"), |to, n| to.push(add(n)).unwrap());
    frames(c, "sent", |queue| queue.sender(), |to, n| to.push(add(n)).unwrap());
    frames(c, "keyed", deferrer, |to, n| to.push_latest(n, add(n)).unwrap());
    frames(c, "next frame", deferrer, |to, n| to.push_next_frame(add(n)).unwrap());
    frames(c, "delayed", deferrer, |to, n| drop(to.push_after(Duration::ZERO, add(n)).unwrap()));
    frames(c, "chain", deferrer, |to, n| {
        if n == 0 {
            to.push(|world| chain(world, CALLS - 1)).unwrap();
        }
    });
    let spawn_all = |queue: &CallQueue<World>| {
        for n in 0..CALLS {
            let each_frame = async move |co: callqueue::Co<World>| loop {
                co.next_frame().await;
                co.with(add(n));
            };
            queue.spawn(n, each_frame).unwrap();
        }
    };
    frames(c, "resumes", spawn_all, |(), _| ());
}

criterion_group!(benches, all);
criterion_main!(benches);
