use std::cell::RefCell;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use callqueue::{CallQueue, Co, Deferrer, WaitError};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::support::*;

/// The `Co` of a coroutine that stays suspended.
fn escaped_co(queue: &mut CallQueue<Log>, scope: &Deferrer<Log>) -> Co<Log> {
    let slot = Rc::new(RefCell::new(None));
    let out = slot.clone();
    scope.spawn("donor", move |co| idle(out.borrow_mut().insert(co).clone())).unwrap();
    flushed(queue);
    slot.take().unwrap()
}

#[test]
fn a_next_frame_call_waits_for_advance_however_many_flushes_there_are() {
    let mut queue = queue();
    queue.push_next_frame(log(2)).unwrap();
    queue.push_after(Duration::ZERO, log(3)).unwrap();
    assert!(queue.is_empty());
    queue.push(log(1)).unwrap();
    assert_eq!([(); 3].map(|()| flushed(&mut queue)), [vec![1], vec![], vec![]]);
    assert_eq!(frame(&mut queue, Duration::ZERO), [2, 3]);
}

#[test]
fn a_call_that_repeats_each_frame_runs_once_a_frame() {
    fn repeat(defer: Deferrer<Log>) {
        let to = defer.clone();
        let again = move |ran: &mut Log| {
            ran.push(defer.now().as_secs() as u32);
            repeat(defer);
        };
        to.push_next_frame(again).unwrap();
    }
    let mut queue = queue();
    repeat(queue.deferrer());
    assert_eq!([(); 3].map(|()| frame(&mut queue, SECOND)), [[1], [2], [3]]);
}

#[test]
fn a_frame_releases_next_frame_calls_and_then_timers_by_deadline() {
    let mut queue = queue();
    queue.push_after(SECOND * 2, log(5)).unwrap();
    queue.push_after(SECOND * 9, log(8)).unwrap();
    queue.push_after(SECOND, log(4)).unwrap();
    queue.push_after(SECOND * 2, log(6)).unwrap();
    queue.push_next_frame(log(2)).unwrap();
    queue.push_next_frame(log(3)).unwrap();
    queue.push(log(1)).unwrap();
    queue.advance(SECOND * 2);
    queue.push(log(7)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 2, 3, 7, 4, 5, 6]);
    assert_eq!((queue.now(), queue.next_deadline()), (SECOND * 2, Some(SECOND * 7)));
}

#[test]
fn a_sleeping_coroutine_stays_asleep_while_the_game_is_paused() {
    let mut queue = queue();
    let sleeper = async |co: Co<Log>| {
        co.sleep(SECOND).await;
        co.with(log(1));
    };
    queue.spawn("sleeper", sleeper).unwrap();
    flushed(&mut queue);
    for _ in 0..100 {
        queue.advance(Duration::ZERO);
        assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 0);
    }
    assert_eq!(frame(&mut queue, SECOND), [1]);
}

#[test]
fn waits_count_from_when_they_are_made() {
    let mut queue = queue();
    let waits = async |co: Co<Log>| {
        let (sleep, next) = (co.sleep(SECOND * 2), co.next_frame());
        co.sleep(SECOND).await;
        next.await;
        co.with(log(1));
        sleep.await;
        co.with(log(2));
    };
    queue.spawn("waits", waits).unwrap();
    flushed(&mut queue);
    assert_eq!([(); 2].map(|()| frame(&mut queue, SECOND)), [[1], [2]]);
}

#[test]
fn next_deadline_follows_what_waits_and_forgets_what_is_cancelled() {
    let mut queue = queue();
    let scope = queue.scope("owner");
    assert_eq!(queue.next_deadline(), None);
    let late = queue.push_after(SECOND * 9, log(0)).unwrap();
    let sleeper = queue.spawn("sleeper", |co| co.sleep(SECOND * 5)).unwrap();
    let waiter = queue.spawn("waiter", |co| co.next_frame()).unwrap();
    flushed(&mut queue);
    assert_eq!(queue.next_deadline(), Some(Duration::ZERO));
    waiter.cancel();
    assert_eq!(queue.next_deadline(), Some(SECOND * 5));
    scope.push_next_frame(log(0)).unwrap();
    assert_eq!(queue.next_deadline(), Some(Duration::ZERO));
    drop(scope);
    sleeper.cancel();
    queue.advance(SECOND);
    assert_eq!(queue.next_deadline(), Some(SECOND * 8));
    late.cancel();
    assert_eq!(queue.next_deadline(), None);
}

#[test]
fn a_timeout_gives_the_value_or_times_out_in_game_time() {
    let mut queue = queue();
    let race =
        |limit| queue.spawn("race", move |co| co.timeout(SECOND * limit, co.sleep(SECOND * 2)));
    let tasks = [1, 2, 9].map(|limit| race(limit).unwrap());
    flushed(&mut queue);
    (0..2).for_each(|_| drop(frame(&mut queue, SECOND)));
    assert_eq!(tasks.map(output), [Ok(Err(WaitError::TimedOut)), Ok(Ok(())), Ok(Ok(()))]);
    assert_eq!(queue.next_deadline(), None);
}

#[test]
fn waits_work_inside_combinators_that_have_their_own_wakers() {
    let mut queue = queue();
    let many = async |co: Co<Log>| {
        let sleep = |n| futures::FutureExt::map(co.sleep(SECOND * n), move |()| n);
        let mut sleeps: FuturesUnordered<_> = [3, 1, 2].map(sleep).into_iter().collect();
        while let Some(n) = sleeps.next().await {
            co.with(log(n));
        }
    };
    queue.spawn("many", many).unwrap();
    flushed(&mut queue);
    assert_eq!([(); 3].map(|()| frame(&mut queue, SECOND)), [[1], [2], [3]]);
}

#[test]
fn a_wait_keeps_only_its_latest_waker_and_only_while_it_needs_it() {
    let mut queue = queue();
    let root = queue.deferrer();
    let (co, old, new) = (escaped_co(&mut queue, &root), Counter::default(), Counter::default());
    let (mut next, mut dropped) = (co.next_frame(), co.sleep(SECOND));
    assert!(
        poll(&mut next, &old.waker()).is_pending() && poll(&mut next, &new.waker()).is_pending()
    );
    assert!(poll(&mut dropped, &old.waker()).is_pending());
    drop(dropped);
    assert_eq!((old.handles(), new.handles()), (0, 1));
    queue.advance(SECOND);
    assert_eq!((old.get(), new.get(), new.handles()), (0, 1, 0));
    output(next);
}

#[test]
fn closing_a_scope_lets_go_of_the_wakers_of_waits_that_escaped_it() {
    let mut queue = queue();
    let (scope, wakes) = (queue.scope("script"), Counter::default());
    let mut sleep = escaped_co(&mut queue, &scope).sleep(SECOND);
    assert!(poll(&mut sleep, &wakes.waker()).is_pending());
    // The scope then leaves the tree together with its child.
    let (_child, _) = (scope.scope("child"), scope.stop("donor"));
    scope.close();
    assert_eq!((wakes.get(), wakes.handles()), (1, 0));
    assert!(poll(&mut sleep, &wakes.waker()).is_pending());
    drop(queue);
    assert_eq!(wakes.get(), 2);
    output(sleep);
}

#[test]
fn a_panicking_waker_does_not_cost_others_their_frame() {
    struct Bomb;
    impl std::task::Wake for Bomb {
        fn wake(self: std::sync::Arc<Self>) {
            fail("waker");
        }
    }
    let mut queue = queue();
    let root = queue.deferrer();
    let mut next = escaped_co(&mut queue, &root).next_frame();
    assert!(poll(&mut next, &Waker::from(std::sync::Arc::new(Bomb))).is_pending());
    queue.spawn("ticker", ticker(1)).unwrap();
    flushed(&mut queue);
    assert_eq!(panic_of(|| queue.advance(SECOND)), "waker");
    assert_eq!(flushed(&mut queue), [1]);
}

/// `src/steps/tests.rs` bounds the steps that this takes.
#[test]
fn a_frame_with_many_waits_inside_combinators_is_quick() {
    let mut queue = queue();
    for n in 0..20_000 {
        let waits =
            |co: Co<Log>| FuturesUnordered::from_iter([(); 4].map(|()| co.next_frame())).count();
        queue.spawn(n, waits).unwrap();
    }
    flushed(&mut queue);
    frame(&mut queue, SECOND);
    assert_eq!(queue.memory().in_use, 0);
}

#[test]
fn timers_are_exact_beyond_the_range_of_64_bit_nanoseconds() {
    const MILLENNIUM: Duration = Duration::from_secs(1000 * 365 * 86_400);
    const NANO: Duration = Duration::from_nanos(1);
    for slowdown in [1, 2] {
        let mut queue = queue();
        let scope = queue.scope("slow");
        scope.set_time_scale(1.0 / f64::from(slowdown)).unwrap();
        let timer = scope.push_after(MILLENNIUM, log(1)).unwrap();
        assert_eq!(timer.time_left(), Some(MILLENNIUM));
        assert_eq!(queue.next_deadline(), Some(MILLENNIUM * slowdown));
        // A step of under a microsecond ends no wait early.
        assert_eq!(frame(&mut queue, MILLENNIUM * slowdown - 1001 * NANO), []);
        assert!((0..1000).all(|_| frame(&mut queue, NANO).is_empty()));
        assert_eq!(frame(&mut queue, NANO), [1]);
    }
}

#[test]
fn a_sleep_that_has_ended_holds_no_waker_and_an_interval_knows_its_period() {
    let (mut queue, wakes) = (queue(), Counter::default());
    let waits = queue.spawn("make", async |co| (co.sleep(SECOND), co.interval(SECOND))).unwrap();
    flushed(&mut queue);
    let (mut sleep, interval) = output(waits).unwrap();
    assert!(format!("{interval:?}").contains("1s"), "{interval:?}");
    assert!(poll(&mut sleep, &wakes.waker()).is_pending());
    frame(&mut queue, SECOND);
    assert!(poll(&mut sleep, &wakes.waker()).is_ready());
    assert_eq!((wakes.get(), wakes.handles()), (1, 0));
}

#[test]
fn dropping_the_queue_leaves_each_delta_as_it_was() {
    let (mut queue, second) = (CallQueue::<()>::new(), Duration::from_secs(1));
    let (root, slowed) = (queue.deferrer(), queue.scope("slowed"));
    slowed.set_time_scale(0.5).unwrap();
    queue.advance(2 * second);
    drop(queue);
    assert_eq!((root.delta(), slowed.delta()), (2 * second, second));
}

#[test]
fn a_scope_that_is_292_years_ahead_keeps_its_time() {
    let mut queue = queue();
    let (scope, lead) = (queue.scope("fast"), Duration::from_nanos(1 << 63));
    scope.set_time_scale(2.0).unwrap();
    queue.advance(lead);
    scope.set_time_scale(1.0).unwrap();
    assert_eq!(scope.now(), 2 * lead);
    assert_eq!(scope.push_after(SECOND, log(1)).unwrap().time_left(), Some(SECOND));
}
