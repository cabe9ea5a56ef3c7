//! The memory and the stack of timers, keyed calls and coroutines.

use std::cell::Cell;
use std::future::poll_fn;
use std::hint::black_box;
use std::rc::Rc;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use callqueue::{Co, Deferrer, Key};

use crate::allocator::measure;
use crate::support::*;

#[test]
fn a_hundred_thousand_coroutines_fit_the_default_limit() {
    let mut queue = queue();
    let each_frame = async |co: Co<Log>| loop {
        co.next_frame().await;
    };
    (0..100_000).for_each(|n| drop(queue.spawn(n, each_frame).unwrap()));
    for _ in 0..2 {
        assert_eq!(queue.flush(&mut Log::new()).unwrap().calls, 100_000);
        queue.advance(SECOND);
    }
    assert_eq!(queue.running(99_999), 1);
}

#[test]
fn once_warm_a_timer_allocates_nothing_and_a_spawn_twice() {
    let (mut queue, mut log) = (queue(), Log::with_capacity(1000));
    let mut tasks = Vec::with_capacity(100);
    let allocations = [(); 2].map(|()| {
        let timers = measure(|| {
            tasks.extend(
                (0..100).map(|n| queue.push_after(SECOND, crate::support::log(n)).unwrap()),
            );
            assert!(tasks.drain(..50).step_by(2).all(|task| task.cancel()));
            queue.advance(SECOND);
            queue.flush(&mut log).unwrap();
            tasks.clear();
        });
        let spawns = measure(|| {
            (0..100).for_each(|n| drop(queue.spawn(n, async move |_| n).unwrap()));
            queue.flush(&mut log).unwrap();
        });
        (timers.allocations, spawns.allocations)
    });
    assert_eq!(allocations[1], (0, 200));
}

#[test]
fn a_stale_task_or_waker_does_not_keep_a_large_future() {
    let (mut queue, waker) = (queue(), Rc::new(Cell::new(None)));
    let (kept, mut task) = (waker.clone(), None);
    let usage = measure(|| {
        let bulk = [0_u8; 20_000];
        let large = poll_fn(move |context| {
            kept.set(Some(context.waker().clone()));
            Poll::Ready(black_box(&bulk).len())
        });
        task = queue.spawn("large", |_| large).ok();
        flushed(&mut queue);
    });
    assert!(usage.held < 2000 && waker.take().is_some(), "{usage:?}");
    assert_eq!(output(task.unwrap()), Ok(20_000));
}

#[test]
fn timers_that_outlive_their_neighbours_leave_the_limit_usable() {
    let mut queue = queue();
    for n in 0..115_000 {
        queue.push_after(SECOND * if n % 8 == 0 { 1000 } else { 1 }, |_| ()).unwrap();
    }
    frame(&mut queue, SECOND);
    while queue.push(bulky::<1000>(0)).is_ok() {}
    let memory = queue.memory();
    assert!(memory.in_use > memory.limit / 4 * 3, "{memory:?}");
}

#[test]
fn a_refused_push_allocates_nothing_beyond_making_a_long_key() {
    let queue = limited(PAGE);
    fill(&queue);
    let key = Key::from("k".repeat(40));
    let usage = measure(|| {
        out_of_memory(queue.push_once(&key, log(0)));
        out_of_memory(queue.push_latest(&key, log(0)));
        out_of_memory(queue.push_named(&key, bulky::<100>(0)));
        out_of_memory(queue.spawn(&key, idle));
    });
    assert_eq!(usage.allocations, 0);
}

#[test]
fn keys_of_every_length_keep_their_text_and_stay_apart() {
    let text = "abcdefghijklmnopqrstuvwxyz";
    for len in 0..=text.len() {
        let (key, padded) = (Key::from(&text[..len]), format!("{}\0", &text[..len]));
        assert_eq!(key.to_string(), text[..len]);
        assert_eq!(Key::from((&text[..len], -7)).to_string(), format!("{}#-7", &text[..len]));
        assert_ne!(key, Key::from(padded));
    }
}

#[test]
fn a_large_future_runs_on_a_small_stack_in_a_debug_build() {
    const LARGE: usize = 128 << 10;
    fn with_locals(to: &Deferrer<Log>) {
        let holds = async |co: Co<Log>| {
            let bulk = [1_u8; LARGE];
            co.yield_now().await;
            co.with(log(bulk[LARGE - 1].into()));
        };
        to.spawn("locals", holds).unwrap();
    }
    fn with_captures(to: &Deferrer<Log>) {
        let bulk = [2_u8; LARGE];
        to.spawn("captures", async move |co| co.with(log(bulk[LARGE - 1].into()))).unwrap();
    }
    let play = || {
        let mut queue = queue();
        with_locals(&queue);
        with_captures(&queue);
        flushed(&mut queue)
    };
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(play).unwrap();
    assert_eq!(thread.join().unwrap(), [2, 1]);
}

#[test]
fn a_waker_with_our_data_and_another_vtable_is_woken() {
    thread_local! {
        static WAKES: Cell<u32> = const { Cell::new(0) };
    }
    fn wake(_: *const ()) {
        WAKES.set(WAKES.get() + 1);
    }
    static VTABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &VTABLE), wake, wake, |_| ());

    let mut queue = queue();
    let waits = async |co: Co<Log>| {
        let (mut frame, mut sleep) = (co.next_frame(), co.sleep(SECOND));
        poll_fn(|context: &mut Context<'_>| {
            // SAFETY: the vtable never uses the data.
            let twin = unsafe { Waker::new(context.waker().data(), &VTABLE) };
            assert!(poll(&mut frame, &twin).is_pending() && poll(&mut sleep, &twin).is_pending());
            Poll::<()>::Pending
        })
        .await;
    };
    queue.spawn("waits", waits).unwrap();
    flushed(&mut queue);
    frame(&mut queue, SECOND);
    assert_eq!(WAKES.get(), 2);
}

#[test]
fn a_guard_that_restarts_its_own_coroutine_guard_and_all_leaves_one_running() {
    fn start(defer: Deferrer<Log>, guards: Rc<()>) {
        assert!(Rc::strong_count(&guards) < 20, "victims pile up");
        let again = defer.clone();
        let guard = on_drop(move || {
            if !again.is_closed() {
                start(again, guards);
            }
        });
        let phoenix = async move |co| {
            let _guard = guard;
            ticker(1)(co).await;
        };
        defer.restart("phoenix", phoenix).unwrap();
    }
    on_a_small_stack(|| {
        let (mut queue, guards) = (queue(), Rc::new(()));
        let scope = queue.scope("nest");
        (0..3).for_each(|_| start(scope.deferrer(), guards.clone()));
        assert_eq!((scope.running("phoenix"), flushed(&mut queue)), (1, vec![1]));
        drop(scope);
        assert_eq!((Rc::strong_count(&guards), queue.memory().in_use), (1, 0));
    });
}
