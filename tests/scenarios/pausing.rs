//! Pauses and time scales.

use std::cell::Cell;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, Deferrer};
use futures::StreamExt;
use futures::channel::mpsc;

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_pause_stops_the_enemy_and_not_the_menu() {
    let mut queue = queue();
    let (enemy, menu) = (queue.scope("enemy"), queue.scope("menu"));
    menu.set_inherits_time(false);
    enemy.spawn("walk", ticker(1)).unwrap();
    menu.push_after(SECOND, log(2)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    queue.set_paused(true);
    assert_eq!(frame(&mut queue, SECOND), [2]);
    assert_eq!((enemy.now(), enemy.delta(), menu.now()), (Duration::ZERO, Duration::ZERO, SECOND));
    queue.set_paused(false);
    assert_eq!((flushed(&mut queue), frame(&mut queue, SECOND)), (vec![], vec![1]));
}

#[test]
fn a_paused_coroutine_that_another_thread_wakes_lets_the_loop_sleep_and_resumes_once() {
    let (mut queue, (send, mut receive)) = (queue(), mpsc::unbounded());
    let world = queue.scope("world");
    let listens = async move |co: Co<Log>| {
        while let Some(entry) = receive.next().await {
            co.with(log(entry));
        }
    };
    world.spawn("listens", listens).unwrap();
    flushed(&mut queue);
    world.set_paused(true);
    for entry in 1..=3 {
        thread::scope(|threads| _ = threads.spawn(|| send.unbounded_send(entry).unwrap()));
        assert!(queue.is_empty() && !queue.wait(Duration::ZERO));
        assert_eq!((queue.flush(&mut Log::new()).unwrap().calls, queue.next_deadline()), (0, None));
    }
    assert_eq!(queue.report().coroutines[0].count, 1);
    world.set_paused(false);
    let mut log = Log::new();
    assert_eq!((queue.flush(&mut log).unwrap().calls, log), (1, vec![1, 2, 3]));
}

#[test]
fn what_is_on_its_way_runs_and_the_rest_is_held_in_order_even_in_a_full_queue() {
    let mut queue = limited(4 * PAGE);
    let world = queue.scope("world");
    world.push_after(SECOND, log(1)).unwrap();
    queue.advance(SECOND);
    world.spawn("early", ticker(4)).unwrap();
    world.push_next_frame(log(3)).unwrap();
    world.push_after(Duration::ZERO, log(7)).unwrap();
    world.set_paused(true);
    world.push_once("key", log(2)).unwrap();
    world.spawn("late", ticker(5)).unwrap();
    world.push_next_frame(log(6)).unwrap();
    assert_eq!(frame(&mut queue, SECOND), [2, 3]);

    while queue.push_after(1000 * SECOND, |_| ()).is_ok() {}
    assert_eq!(measure(|| world.set_paused(false)).allocations, 0);
    assert_eq!((flushed(&mut queue), frame(&mut queue, SECOND)), (vec![4, 5, 1], vec![6, 4, 5, 7]));
}

#[test]
fn a_pause_in_the_middle_of_a_frame_holds_the_rest_of_its_coroutines_in_order() {
    let mut queue = queue();
    let world = Rc::new(queue.scope("world"));
    let pauser = world.clone();
    queue.spawn("pause", async move |co| (co.next_frame().await, pauser.set_paused(true))).unwrap();
    (1..=3).for_each(|n| drop(world.spawn(n, ticker(n)).unwrap()));
    flushed(&mut queue);
    queue.advance(SECOND);
    world.spawn(4, ticker(4)).unwrap();
    assert_eq!((flushed(&mut queue), frame(&mut queue, SECOND)), (vec![], vec![]));
    world.set_paused(false);
    assert_eq!(flushed(&mut queue), [1, 2, 3, 4]);
}

#[test]
fn scales_multiply_and_change_waits_that_have_begun() {
    let mut queue = queue();
    let world = queue.scope("world");
    let enemy = world.scope("enemy");
    world.set_time_scale(2.0).unwrap();
    enemy.set_time_scale(0.5).unwrap();
    enemy.spawn("sleep", async |co| (co.sleep(SECOND).await, co.with(log(1)))).unwrap();
    flushed(&mut queue);
    assert_eq!(
        (frame(&mut queue, 500 * MS), enemy.delta(), world.delta()),
        (vec![], 500 * MS, SECOND)
    );
    world.set_time_scale(0.5).unwrap();
    assert_eq!((queue.next_deadline(), enemy.delta()), (Some(2 * SECOND), 500 * MS));
    assert_eq!([1999 * MS, MS].map(|dt| frame(&mut queue, dt)), [vec![], vec![1]]);
}

#[test]
fn a_scale_that_changes_every_frame_does_not_drift() {
    let (mut queue, mut random) = (queue(), fastrand::Rng::with_seed(1));
    let enemy = queue.scope("enemy");
    (1..=50).for_each(|n| drop(enemy.push_after(SECOND * n, log(n)).unwrap()));
    let (mut exact, mut fired) = (0.0, 0);
    for _ in 0..3000 {
        let scale = 2.0 * random.f64();
        enemy.set_time_scale(scale).unwrap();
        exact += scale * (16 * MS).as_secs_f64();
        fired += frame(&mut queue, 16 * MS).len() as u64;
        assert_eq!(fired, enemy.now().as_secs().min(50));
        assert!((enemy.now().as_secs_f64() - exact).abs() < 2e-9);
    }
}

#[test]
fn advancing_by_the_next_deadline_is_just_enough_at_any_scale() {
    for scale in [1e-9, 0.1, 0.3, 1.0 / 3.0, 7.0, 1e12, f64::MAX] {
        let mut queue = queue();
        queue.set_time_scale(scale).unwrap();
        queue.push_after(SECOND + MS, log(2)).unwrap();
        queue.push_after(SECOND, log(1)).unwrap();
        // A step of under a microsecond ends no wait early.
        let (whole, nano) = (queue.next_deadline().unwrap(), Duration::from_nanos(1));
        let rest = whole.min(1001 * nano);
        assert_eq!(frame(&mut queue, whole - rest), []);
        assert!((1..rest.as_nanos()).all(|_| frame(&mut queue, nano).is_empty()));
        assert_eq!(frame(&mut queue, nano)[0], 1);
    }
}

#[test]
fn at_scale_zero_frames_go_on_and_only_waits_with_no_time_left_end() {
    let mut queue = queue();
    queue.set_time_scale(0.0).unwrap();
    let fast = queue.scope("fast");
    fast.set_time_scale(f64::MAX).unwrap();
    fast.push_after(MS, log(3)).unwrap();
    assert_eq!(queue.next_deadline(), None);
    fast.push_after(Duration::ZERO, log(2)).unwrap();
    fast.push_next_frame(log(1)).unwrap();
    assert_eq!((frame(&mut queue, SECOND), fast.delta()), (vec![1, 2], Duration::ZERO));
}

#[test]
fn a_bad_scale_is_refused_and_changes_nothing() {
    let mut queue = queue();
    queue.set_time_scale(2.0).unwrap();
    for scale in [-1.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let error = queue.set_time_scale(scale).unwrap_err();
        assert!(error.to_string().ends_with(&format!("but it is {scale}")));
    }
    queue.advance(SECOND);
    assert_eq!((queue.time_scale(), queue.now()), (2.0, 2 * SECOND));
}

fn escaped_sleep(queue: &mut CallQueue<Log>, scope: &Deferrer<Log>) -> callqueue::Sleep {
    let escaped = Rc::new(Cell::new(None));
    let out = escaped.clone();
    scope.spawn("maker", async move |co| out.set(Some(co.sleep(SECOND)))).unwrap();
    flushed(queue);
    escaped.take().unwrap()
}

#[test]
fn a_sleep_that_escaped_a_paused_scope_ends_once_that_is_closed() {
    let mut queue = queue();
    let enemy = queue.scope("enemy");
    let sleep = escaped_sleep(&mut queue, &enemy);
    queue.spawn("awaits", async |co| (sleep.await, co.with(log(1)))).unwrap();
    enemy.set_paused(true);
    assert_eq!([(); 2].map(|()| frame(&mut queue, SECOND)), [[], []]);
    enemy.close();
    enemy.set_paused(true);
    assert_eq!((flushed(&mut queue), frame(&mut queue, SECOND)), (vec![], vec![1]));
}

#[test]
fn dropping_the_queue_ends_a_paused_sleep() {
    let (mut queue, wakes) = (queue(), Counter::default());
    let enemy = queue.scope("enemy");
    let mut sleep = escaped_sleep(&mut queue, &enemy);
    enemy.set_paused(true);
    assert!(poll(&mut sleep, &wakes.waker()).is_pending());
    drop(queue);
    assert!(wakes.get() == 1 && poll(&mut sleep, &wakes.waker()).is_ready());
}

#[test]
fn a_cooldown_tells_its_time_left_in_its_scopes_time() {
    let mut queue = queue();
    let hero = queue.scope("hero");
    hero.set_time_scale(0.5).unwrap();
    let cooldown = hero.push_after(3 * SECOND, log(1)).unwrap();
    queue.advance(2 * SECOND);
    assert_eq!(cooldown.time_left(), Some(2 * SECOND));
    queue.advance(9 * SECOND);
    assert_eq!(cooldown.time_left(), Some(Duration::ZERO));
    assert_eq!((flushed(&mut queue), cooldown.time_left()), (vec![1], None));
    assert_eq!(hero.spawn("no timer", idle).unwrap().time_left(), None);
}

#[test]
fn local_work_outside_a_flush_wakes_the_loop_once_if_it_is_asked_to() {
    type Add = fn(&CallQueue<Log>);
    let adds: [Add; 10] = [
        |queue| queue.push(log(0)).unwrap(),
        |queue| queue.push_named("name", log(0)).unwrap(),
        |queue| queue.push_next_frame(log(0)).unwrap(),
        |queue| queue.push_next_frame(bulky::<1000>(0)).unwrap(),
        |queue| drop(queue.push_after(SECOND, log(0)).unwrap()),
        |queue| _ = queue.push_once(1, log(0)).unwrap(),
        |queue| queue.push_latest(1, log(0)).unwrap(),
        |queue| drop(queue.restart(1, idle).unwrap()),
        |queue| [true, false].into_iter().for_each(|paused| queue.set_paused(paused)),
        |queue| queue.set_time_scale(queue.time_scale() + 1.0).unwrap(),
    ];
    for add in adds {
        let (mut queue, wakes) = watched(Config::new());
        for round in 1..=3 {
            add(&queue);
            add(&queue);
            assert_eq!(wakes.get(), round);
            flushed(&mut queue);
            frame(&mut queue, MS);
        }
    }
}

#[test]
fn a_report_lists_each_coroutine_that_a_frame_has_made_ready_once() {
    let mut queue = queue();
    let scopes = Vec::from_iter((0..3_u32).map(|n| queue.scope(n)));
    (0..3).for_each(|n| drop(scopes[n as usize].spawn("tick", ticker(n)).unwrap()));
    flushed(&mut queue);
    queue.advance(SECOND);
    scopes[1].set_paused(true);
    scopes[1].set_paused(false);
    assert_eq!(queue.report().coroutines.iter().map(|it| it.count).collect::<Vec<_>>(), [1; 3]);
    assert_eq!(flushed(&mut queue), [0, 2, 1]);
}

#[test]
fn coroutines_that_await_a_frame_keep_their_order_across_scopes_through_a_pause() {
    let mut queue = queue();
    let world = queue.scope("world");
    let teams = [world.scope("red"), world.scope("blue")];
    (0..6).for_each(|n| drop(teams[n as usize % 2].spawn(n, ticker(n)).unwrap()));
    flushed(&mut queue);
    world.set_paused(true);
    world.set_paused(false);
    assert_eq!(frame(&mut queue, SECOND), [0, 1, 2, 3, 4, 5]);
}
