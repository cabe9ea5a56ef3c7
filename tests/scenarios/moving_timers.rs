//! `set_time_left`, and intervals that begin at a given time.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use callqueue::{Co, Task};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_cooldown_is_halved_in_its_own_time() {
    let mut queue = queue();
    let scope = queue.scope("fast");
    scope.set_time_scale(2.0).unwrap();
    let cooldown = scope.push_after(10 * SECOND, log(1)).unwrap().cancel_on_drop();
    queue.advance(SECOND);
    assert!(cooldown.set_time_left(cooldown.time_left().unwrap() / 2));
    assert_eq!([cooldown.time_left(), queue.next_deadline()], [Some(4 * SECOND), Some(2 * SECOND)]);
    assert_eq!([frame(&mut queue, SECOND), frame(&mut queue, SECOND)], [vec![], vec![1]]);
}

#[test]
fn a_moved_timer_counts_as_pushed_now() {
    let mut queue = queue();
    let early = queue.push_after(9 * SECOND, log(1)).unwrap();
    queue.push_after(Duration::ZERO, log(2)).unwrap();
    assert!(early.set_time_left(Duration::ZERO));
    assert_eq!([flushed(&mut queue), frame(&mut queue, Duration::ZERO)], [vec![], vec![2, 1]]);
}

#[test]
fn a_timer_that_is_due_waits_again() {
    let mut queue = queue();
    let timer = queue.push_after(SECOND, log(1)).unwrap();
    queue.advance(SECOND);
    assert!(timer.set_time_left(SECOND) && queue.is_empty());
    assert_eq!([flushed(&mut queue), frame(&mut queue, SECOND)], [vec![], vec![1]]);
}

#[test]
fn a_paused_timer_is_moved_and_stays_paused() {
    let mut queue = queue();
    let timer = queue.push_after(Duration::MAX, log(1)).unwrap();
    queue.set_paused(true);
    assert!(timer.set_time_left(SECOND));
    assert_eq!(frame(&mut queue, 5 * SECOND), []);
    queue.set_paused(false);
    assert_eq!(frame(&mut queue, SECOND), [1]);
}

#[test]
fn only_a_waiting_timer_can_be_moved() {
    let (mut queue, own) = (queue(), Rc::new(RefCell::new(None::<Task>)));
    let refuses = |task: &Task| task.time_left().is_none() && !task.set_time_left(SECOND);
    let task = own.clone();
    let call = move |log: &mut Log| log.push(refuses(task.borrow().as_ref().unwrap()).into());
    own.replace(Some(queue.push_after(MS, call).unwrap()));
    assert_eq!(frame(&mut queue, MS), [1]);
    assert!(refuses(&own.take().unwrap()));

    let [cancelled, orphan] = [2, 3].map(|entry| queue.push_after(MS, log(entry)).unwrap());
    assert!(cancelled.cancel() && refuses(&cancelled));
    assert!(refuses(&queue.spawn("idle", idle).unwrap()));
    drop(queue);
    assert!(refuses(&orphan));
}

#[test]
fn a_destructor_cannot_revive_a_timer_that_is_being_cancelled() {
    let (mut queue, later) = (queue(), Rc::new(RefCell::new(None::<Task>)));
    let task = later.clone();
    let guard = on_drop(move || assert!(!task.take().unwrap().set_time_left(MS)));
    queue.push_after(SECOND, holding(guard, 1)).unwrap();
    later.replace(Some(queue.push_after(SECOND, log(2)).unwrap()));
    assert_eq!(queue.clear().calls, 2);
    assert_eq!(frame(&mut queue, SECOND), []);
}

#[test]
fn a_waker_moves_timers_that_the_same_advance_has_yet_to_line_up() {
    thread_local!(static TIMERS: RefCell<Vec<Task>> = const { RefCell::new(Vec::new()) });
    struct Mover;

    impl Wake for Mover {
        fn wake(self: Arc<Self>) {
            let timers = TIMERS.take();
            for delay in [9 * SECOND, SECOND] {
                assert!(timers.iter().all(|timer| timer.set_time_left(delay)));
            }
            assert!(timers[1].cancel());
        }
    }
    let mut queue = queue();
    let co = queue.spawn("lend", async |co| Some(co)).unwrap();
    flushed(&mut queue);
    let mut sleep = output(co).unwrap().unwrap().sleep(MS);
    assert!(poll(&mut sleep, &Waker::from(Arc::new(Mover))).is_pending());
    TIMERS.set([1, 2, 3].map(|entry| queue.push_after(2 * MS, log(entry)).unwrap()).into());
    queue.push_after(2 * MS, log(4)).unwrap();
    assert_eq!([frame(&mut queue, 2 * MS), frame(&mut queue, SECOND)], [vec![4], vec![1, 3]]);
}

#[test]
fn moving_needs_no_memory_in_a_full_queue() {
    let mut queue = limited(64 << 10);
    let timers = Vec::from_iter(std::iter::from_fn(|| queue.push_after(SECOND, log(1)).ok()));
    queue.advance(SECOND);
    let usage = measure(|| assert!(timers.iter().all(|timer| timer.set_time_left(MS))));
    assert_eq!((usage.allocations, frame(&mut queue, MS).len()), (0, timers.len()));
}

fn ticking(first: Duration, period: Duration) -> impl AsyncFnOnce(Co<Log>) {
    async move |co| {
        let mut ticks = co.interval_at(first, period);
        loop {
            let count = ticks.tick().await;
            co.with(log(count));
        }
    }
}

#[test]
fn staggered_intervals_keep_their_offsets() {
    let mut queue = queue();
    for tower in 1..=1000 {
        queue.spawn(tower, move |co| ticking(tower * MS, SECOND)(co)).unwrap();
    }
    flushed(&mut queue);
    assert!((0..300).all(|_| frame(&mut queue, 7 * MS) == [1; 7]));
}

#[test]
fn an_interval_that_began_in_the_past_counts_all_its_points_in_the_next_frame() {
    let mut queue = queue();
    queue.advance(10 * SECOND);
    queue.spawn("late", |co| ticking(SECOND, 2 * SECOND)(co)).unwrap();
    assert_eq!([flushed(&mut queue), frame(&mut queue, Duration::ZERO)], [vec![], vec![5]]);
    assert_eq!(queue.next_deadline(), Some(SECOND));
}

#[test]
fn a_zero_period_ticks_in_each_frame_from_its_first_point_on() {
    let mut queue = queue();
    queue.spawn("each", |co| ticking(2 * SECOND, Duration::ZERO)(co)).unwrap();
    flushed(&mut queue);
    assert_eq!([(); 3].map(|()| frame(&mut queue, SECOND)), [vec![], vec![1], vec![1]]);
}

#[test]
fn an_interval_that_is_polled_inside_poll_fn_is_woken() {
    let mut queue = queue();
    let count = async |co: Co<Log>| {
        let mut seconds = co.interval(SECOND);
        loop {
            let count = std::future::poll_fn(|context| seconds.poll_tick(context)).await;
            co.with(log(count));
        }
    };
    queue.spawn("count", count).unwrap();
    flushed(&mut queue);
    assert_eq!([frame(&mut queue, SECOND), frame(&mut queue, 2 * SECOND)], [&[1][..], &[1, 1]]);
}
