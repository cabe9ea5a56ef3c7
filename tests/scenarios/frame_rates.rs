//! A script that waits only for time does the same at any frame rate.

use std::time::Duration;

use callqueue::{CallQueue, Co, Signal};
use futures::future::{Either, join, select};

use crate::support::*;

/// What is logged in 3.6 s after `set_up`, which must not depend on the length of the frames.
#[track_caller]
fn at_any_rate<Kept>(set_up: impl Fn(&CallQueue<Log>) -> Kept) -> Log {
    let whole = [1, 7, 16, 50, 300, 900].map(|millis| millis * MS);
    let rounded = [
        SECOND / 30,
        SECOND / 60,
        Duration::from_secs_f64(1.0 / 60.0),
        Duration::from_secs_f32(1.0 / 30.0),
    ];
    let logs = whole.into_iter().chain(rounded).map(|step| {
        let mut queue = queue();
        let _kept = set_up(&queue);
        let mut log = flushed(&mut queue);
        while queue.now() < 3600 * MS {
            log.extend(frame(&mut queue, step));
        }
        (step, log)
    });
    let agreed = logs.reduce(|first, other| {
        assert_eq!(first.1, other.1, "frames of {:?} and of {:?}", first.0, other.0);
        first
    });
    agreed.unwrap().1
}

#[track_caller]
fn script<F: Future<Output = ()> + 'static>(
    start: impl FnOnce(Co<Log>) -> F + Copy + 'static,
) -> Log {
    at_any_rate(|queue| queue.spawn("script", start).unwrap())
}

/// The time of the deadline whose turn it is.
fn millis(co: &Co<Log>) -> u32 {
    (co.now() - co.overshoot()).as_millis() as u32
}

#[test]
fn a_beam_under_a_timeout_ticks_once_for_each_point() {
    for scale in [1.0, 3.0, 0.7, 1e6] {
        for (period, limit, ticks) in [(100, 1000, 10), (20, 340, 17)] {
            let beam = async move |co: Co<Log>| {
                let mut interval = co.interval(period * MS);
                let burn = async {
                    loop {
                        let count = interval.tick().await;
                        co.with(log(count));
                    }
                };
                co.timeout(limit * MS, burn).await.unwrap_err();
            };
            let logged = at_any_rate(|queue| {
                queue.set_time_scale(scale).unwrap();
                queue.spawn("beam", beam).unwrap()
            });
            assert_eq!(logged, vec![1; ticks]);
        }
    }
}

#[test]
fn ten_sleeps_in_a_row_end_in_the_frame_that_holds_their_sum() {
    let logged = script(async |co| {
        for _ in 0..10 {
            co.sleep(100 * MS).await;
        }
        assert!(co.now() - co.delta() < SECOND && SECOND <= co.now());
        co.with(log(millis(&co)));
    });
    assert_eq!(logged, [1000]);
}

#[test]
fn a_timeout_goes_by_the_deadlines_inside_it() {
    let logged = script(async |co| {
        let nap = |millis: u32| async move |co: Co<Log>| co.sleep(millis * MS).await;
        let two_sleeps = async { (co.sleep(20 * MS).await, co.sleep(20 * MS).await) };
        let joins = async |co: Co<Log>| join(co.sleep(100 * MS), co.sleep(200 * MS)).await;
        let descends = async move |co: Co<Log>| co.spawn("grandchild", nap(228)).unwrap().await;
        let results = [
            co.timeout(100 * MS, two_sleeps).await.is_ok(),
            co.timeout(100 * MS, co.tween(200 * MS, |_, _| ())).await.is_err(),
            co.timeout(250 * MS, co.spawn("child", joins).unwrap()).await.is_ok(),
            co.timeout(238 * MS, co.spawn("child", descends).unwrap()).await.is_ok(),
            matches!(
                select(co.sleep(238 * MS), co.spawn("child", nap(228)).unwrap()).await,
                Either::Right(_)
            ),
        ];
        co.with(|log| log.extend(results.map(u32::from)));
        co.with(log(millis(&co)));
    });
    assert_eq!(logged, [1, 1, 1, 1, 1, 40 + 100 + 200 + 228 + 228]);
}

#[test]
fn a_handler_cuts_the_fuse_before_the_bomb_goes_off() {
    let logged = at_any_rate(|queue| {
        let (cut, bomb) = (Signal::new(), queue.push_after(238 * MS, log(0)).unwrap());
        queue.connect("defuse", &cut, move |log, ()| log.push(bomb.cancel().into())).unwrap();
        queue.push_after(230 * MS, move |_| cut.emit(()).unwrap()).unwrap();
    });
    assert_eq!(logged, [1]);
}

#[test]
fn a_hit_lands_before_a_later_timer_drops_its_victim() {
    let logged = at_any_rate(|queue| {
        let (hit, victim) = (Signal::new(), queue.scope("victim"));
        victim.connect("hurt", &hit, |log, damage| log.push(damage)).unwrap();
        queue.push_after(230 * MS, move |_| hit.emit(5).unwrap()).unwrap();
        queue.push_after(238 * MS, holding(victim, 0)).unwrap();
    });
    assert_eq!(logged, [5, 0]);
}

#[test]
fn a_cancel_before_the_end_of_a_tween_stops_what_follows_it() {
    let logged = at_any_rate(|queue| {
        let fade = async |co: Co<Log>| {
            co.tween(238 * MS, |log, share| log.extend((share == 1.0).then_some(0))).await;
            co.with(log(0));
        };
        let fade = queue.spawn("fade", fade).unwrap();
        queue.push_after(230 * MS, move |log| log.push(fade.cancel().into())).unwrap();
    });
    assert_eq!(logged, [1]);
}

#[test]
fn a_timeout_gives_a_condition_a_last_look() {
    let logged = script(async |co| {
        let timer = co.push_after(228 * MS, log(7)).unwrap();
        let is_ok = co.timeout(238 * MS, co.until(|_| timer.is_finished())).await.is_ok();
        co.with(log(is_ok.into()));
    });
    assert_eq!(logged, [7, 1]);
}

#[test]
fn a_pause_holds_a_later_timer_and_one_that_ties_with_it() {
    for held_at in [200, 10] {
        let logged = at_any_rate(|queue| {
            let menu = std::rc::Rc::new(queue.scope("menu"));
            let [pauses, resumes] = [menu.clone(), menu.clone()];
            queue.push_after(10 * MS, move |_| pauses.set_paused(true)).unwrap();
            menu.push_after(held_at * MS, log(2)).unwrap();
            queue
                .push_after(2 * SECOND, move |log| (log.push(1), resumes.set_paused(false)).0)
                .unwrap();
            menu
        });
        assert_eq!(logged, [1, 2]);
    }
}

#[test]
fn a_wait_that_is_polled_late_keeps_its_deadline() {
    let logged = script(async |co| {
        let mut interval = co.interval(100 * MS);
        for _ in 0..4 {
            let count = interval.tick().await;
            co.with(|log| log.extend([millis(&co), count]));
            co.sleep(150 * MS).await;
        }
    });
    assert_eq!(logged, [100, 1, 250, 1, 400, 2, 550, 1]);
    let logged = script(async |co| {
        for made_first in [20, 20, 45] {
            let first = co.sleep(made_first * MS);
            co.sleep(30 * MS).await;
            first.await;
            co.with(log(millis(&co)));
        }
    });
    assert_eq!(logged, [30, 60, 105]);
}

#[test]
fn timers_count_from_the_deadline_that_sets_or_moves_them() {
    let logged = script(async |co| {
        let stamp = || {
            let co = co.clone();
            move |log: &mut Log| log.push(millis(&co))
        };
        let fuse = co.push_after(100 * MS, stamp()).unwrap();
        co.sleep(40 * MS).await;
        assert!(fuse.set_time_left(fuse.time_left().unwrap() / 2));
        co.push_after(5 * MS, stamp()).unwrap();
        co.sleep_until(80 * MS).await;
        co.with(stamp());
    });
    assert_eq!(logged, [45, 70, 80]);
}

#[test]
fn a_wait_counts_from_its_deadline_in_a_scope_that_is_new_or_has_just_changed_its_scale() {
    let logged = script(async |co| {
        co.sleep(5 * MS).await;
        let bullet = co.scope("bullet");
        let bursts = bullet.push_after(MS, log(1)).unwrap();
        co.push_after(2 * MS, log(2)).unwrap();
        bursts.await.unwrap();
    });
    assert_eq!(logged, [1, 2]);

    let mut queue = queue();
    let slowed = queue.scope("slowed");
    let set = move |log: &mut Log| {
        slowed.set_time_scale(0.5).unwrap();
        log.push(slowed.overshoot().as_millis() as u32);
        slowed.deferrer().push_after(20 * MS, holding(slowed, 1)).unwrap();
    };
    queue.push_after(10 * MS, set).unwrap();
    assert_eq!(frame(&mut queue, 30 * MS), [20, 1]);
}

#[test]
fn tweens_in_a_row_lose_no_time() {
    let (mut queue, mut x) = (CallQueue::<f32>::new(), 0.0);
    let slide = async |co: Co<f32>| {
        co.tween(400 * MS, |x, share| *x = share).await;
        co.tween(400 * MS, |x, share| *x = 1.0 + share).await;
    };
    queue.spawn("slide", slide).unwrap();
    let seen = [0, 600, 200].map(|millis| {
        queue.advance(millis * MS);
        queue.flush(&mut x).unwrap();
        x
    });
    assert_eq!(seen, [0.0, 1.5, 2.0]);
}
