//! The loads whose cost per item should stay level.
//!
//! A load for `per_item` works on `items` items, and gives the nanoseconds of its timed part.

use std::collections::VecDeque;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use super::roomy_queue;
use super::subject::{CallQueue, Co, Config, Deferrer, Scope};
use crate::harness::{SINK, timed};
use crate::scaling::Sample;

/// Runs every sample of `load` on one warm queue, and gives the nanoseconds per item.
pub fn per_item(load: fn(&mut CallQueue, u64) -> f64, items: u64) -> Sample {
    let mut queue = roomy_queue();
    Box::new(move || load(&mut queue, items) / items as f64)
}

pub fn close_scopes(queue: &mut CallQueue, items: u64) -> f64 {
    let scopes: Vec<_> = (0..items).map(|n| queue.scope(n)).collect();
    for (n, scope) in (0..).zip(&scopes) {
        scope.push(move |_| SINK.add(n)).unwrap();
    }
    timed(|| scopes.iter().for_each(|scope| assert_eq!(scope.close().calls, 1)))
}

pub fn fire_timers(queue: &mut CallQueue, items: u64) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..items {
        queue
            .push_after(Duration::from_micros(random.u64(..1_000_000)), move |_| SINK.add(n))
            .unwrap();
    }
    timed(|| {
        queue.advance(Duration::from_secs(1));
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

pub fn keyed_pushes(queue: &mut CallQueue, items: u64) -> f64 {
    timed(|| {
        (0..items).for_each(|n| assert!(queue.push_once(n, move |_| SINK.add(n)).unwrap()));
        (0..items).for_each(|n| queue.push_latest(n, move |_| SINK.add(n)).unwrap());
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

pub fn restart(queue: &mut CallQueue, items: u64) -> f64 {
    let restart_all = |queue: &mut CallQueue| {
        for n in 0..items {
            queue.restart(n, |_| std::future::pending::<()>()).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    };
    restart_all(queue);
    let time = timed(|| restart_all(queue));
    assert_eq!(queue.clear().coroutines.len() as u64, items);
    time
}

pub fn spawn_up_to_a_count(queue: &mut CallQueue, items: u64) -> f64 {
    let time = timed(|| {
        while (queue.running("spark") as u64) < items {
            queue.spawn("spark", |_| std::future::pending::<()>()).unwrap();
        }
    });
    assert_eq!(queue.clear().coroutines.len() as u64, items);
    time
}

/// Fills a queue of `limit` bytes with timers. Each refusal then cancels the oldest and tries again,
/// and the time is per refusal.
pub fn replace_oldest_timers(limit: u64) -> Sample {
    Box::new(move || {
        let queue = CallQueue::<()>::with_config(Config::new().max_bytes(limit as usize));
        let set_timer = |n| queue.push_after(Duration::from_secs(1), move |_| SINK.add(n)).ok();
        let mut timers: VecDeque<_> = (0..).map_while(set_timer).collect();
        // A whole turnover is needed, since cancelled timers may pile up inside the queue.
        let refusals = timers.len();
        let time = timed(|| {
            for _ in 0..refusals {
                assert!(timers.pop_front().unwrap().cancel());
                timers.extend((0..).map_while(set_timer));
            }
        });
        time / refusals as f64
    })
}

/// Stops `items` coroutines of one name, each of whose destructors stops that name again.
pub fn stop_from_destructors(items: u64) -> Sample {
    /// The stops may nest as deep as there are coroutines.
    const STACK: usize = 256 << 20;
    struct StopOnDrop(Deferrer);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.stop("echo");
        }
    }
    let sample = move || {
        let mut queue = roomy_queue();
        for _ in 0..items {
            let echo = async |co: Co| {
                let _stop_on_drop = StopOnDrop(co.deferrer());
                std::future::pending::<()>().await;
            };
            queue.spawn("echo", echo).unwrap();
        }
        queue.flush(&mut ()).unwrap();
        let time = timed(|| _ = queue.stop("echo"));
        assert_eq!(queue.running("echo"), 0);
        time / items as f64
    };
    Box::new(move || {
        thread::Builder::new().stack_size(STACK).spawn(sample).unwrap().join().unwrap()
    })
}

pub fn close_from_guards(queue: &mut CallQueue, items: u64) -> f64 {
    struct Closes(Rc<Scope>);

    impl Drop for Closes {
        fn drop(&mut self) {
            self.0.close();
        }
    }
    let level = Rc::new(queue.scope("level"));
    for guard in (0..items).map(|_| Closes(level.clone())) {
        level.spawn("guard", async move |_| drop(guard)).unwrap();
    }
    timed(|| assert_eq!(level.close().coroutines.len() as u64, items))
}

/// A chain of scopes, from the top down.
fn levels(queue: &CallQueue, depth: u64) -> Vec<Scope> {
    let below = |parent: &Scope| Some(parent.scope("level"));
    std::iter::successors(Some(queue.scope("top")), below).take(depth as usize).collect()
}

pub fn pause_levels(queue: &mut CallQueue, depth: u64) -> f64 {
    let levels = levels(queue, depth);
    timed(|| levels.iter().for_each(|level| level.set_paused(true)))
}

pub fn close_levels_from_inside(queue: &mut CallQueue, depth: u64) -> f64 {
    let levels = levels(queue, depth);
    let leaf = levels[levels.len() - 1].deferrer();
    leaf.push(move |_| drop(levels)).unwrap();
    timed(|| assert_eq!(queue.flush(&mut ()).unwrap().calls, 1))
}
