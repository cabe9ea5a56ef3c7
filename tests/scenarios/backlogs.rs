//! What waits outside the limit has a bound of its own, and is given back.

use callqueue::{Co, PushError, Signal};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_listener_is_full_at_its_bound_and_the_others_still_hear() {
    fn accepted<const N: usize>() -> usize {
        let signal = Signal::new();
        let (_paused, mut reader) = (signal.listen(), signal.listen());
        let accepted =
            (0..).find(|_| (signal.emit([0_u8; N]), reader.try_next().unwrap()).0.is_err());
        assert_eq!(signal.emit([0; N]), Err(PushError::Full));
        accepted.unwrap()
    }
    let usage = measure(|| assert_eq!(accepted::<1000>(), 4 * MIB / 1000));
    assert!(usage.peak < 9 * MIB, "{usage:?}");
    assert_eq!((accepted::<1024>(), accepted::<8192>()), (4096, 1024));
}

#[test]
fn a_listener_that_has_been_read_gives_its_memory_back_and_stays_warm() {
    let signal = Signal::new();
    let mut listeners = [(); 10].map(|()| signal.listen());
    let mut burst = |values| {
        (0..values).for_each(|_| signal.emit([0_u8; 24]).unwrap());
        listeners
            .iter_mut()
            .for_each(|it| assert_eq!(std::iter::from_fn(|| it.try_next()).count(), values));
    };
    assert!(measure(|| burst(36_000)).held <= 10 * (64 << 10));
    assert_eq!(measure(|| (0..3).for_each(|_| burst((64 << 10) / 24))).allocations, 0);
}

#[test]
fn a_backlog_can_be_raised_and_lowered_without_losing_a_value() {
    let signal = Signal::new();
    let mut listener = signal.listen();
    listener.set_backlog(3);
    assert_eq!((0..5).filter(|&n| signal.emit(n).is_ok()).count(), 3);
    listener.set_backlog(1);
    assert_eq!((listener.try_next(), signal.emit(5)), (Some(0), Err(PushError::Full)));
    listener.set_backlog(usize::MAX);
    signal.emit(6).unwrap();
    assert!(std::iter::from_fn(|| listener.try_next()).eq([1, 2, 6]));
}

#[test]
fn a_paused_health_bar_hears_only_the_last_change() {
    let (mut queue, health) = (queue(), Signal::new());
    let (hud, mut changes) = (queue.scope("hud"), health.listen_latest());
    let bar = async move |co: Co<Log>| {
        while let Some(hp) = changes.next().await {
            co.with(log(hp));
        }
    };
    hud.spawn("bar", bar).unwrap();
    flushed(&mut queue);
    hud.set_paused(true);
    (1..=600).for_each(|hp| health.emit(hp).unwrap());
    hud.set_paused(false);
    assert_eq!(flushed(&mut queue), [600]);

    let mut last_three = health.listen_latest();
    last_three.set_backlog(3);
    (1..=10).for_each(|hp| health.emit(hp).unwrap());
    assert!(std::iter::from_fn(|| last_three.try_next()).eq([8, 9, 10]));
}

#[test]
fn the_connections_of_a_paused_menu_end_with_their_signals() {
    let mut queue = limited(16 * PAGE);
    let menu = queue.scope("menu");
    for enemy in 0..3000 {
        let died = Signal::new();
        menu.set_paused(enemy % 3 > 0);
        menu.connect("count", &died, |log, n| log.push(n)).unwrap();
        if enemy % 2 == 0 {
            flushed(&mut queue);
        }
        died.emit(enemy).unwrap();
        menu.set_paused(true);
        drop(died);
        assert_eq!((flushed(&mut queue), menu.running("count")), (vec![enemy], 0));
    }
}

#[test]
fn what_phases_keep_is_idle_memory_like_any_other() {
    let mut queue = limited(MIB);
    let crowd = async |co: Co<Log>| {
        for phase in 0..16 {
            futures::future::join_all((0..10_000).map(|_| co.phase(phase))).await;
        }
    };
    let mut run = |shrinks| {
        queue.spawn("crowd", crowd).unwrap();
        flushed(&mut queue);
        (0..16).for_each(|phase| _ = queue.flush_phase(&mut Log::new(), phase, MS).unwrap());
        assert_eq!(queue.running("crowd"), 0);
        if shrinks {
            queue.shrink_to(0);
        }
    };
    let kept = measure(|| run(false)).held;
    assert!(0 < kept && kept < (MIB / 4 + 2 * PAGE) as _, "{kept}");
    assert!(kept + measure(|| run(true)).held < PAGE as _);
}
