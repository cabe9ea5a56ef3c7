//! `Sender::bounded`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use callqueue::{BoundedSender, CallQueue, PushError};

use crate::allocator::measure;
use crate::support::*;

static_assertions::assert_impl_all!(BoundedSender<std::rc::Rc<()>>: Clone, Send, Sync);

fn places_left(sender: &BoundedSender<Log>) -> usize {
    (0..).take_while(|&n| sender.push(log(n)).is_ok()).count()
}

#[test]
fn clones_share_the_bound_and_a_refused_call_comes_back_or_is_dropped_once() {
    let (mut queue, drops) = (queue(), Counter::default());
    let sender = queue.sender().bounded(2);
    sender.push(log(1)).unwrap();
    sender.clone().push(log(2)).unwrap();
    assert_eq!((sender.push(drops.call(0)), drops.get()), (Err(PushError::Full), 1));
    let refused = sender.push_or_return(drops.call(5)).unwrap_err();
    // The flushing thread does not wait for itself.
    let refused = sender.push_timeout(Duration::MAX, refused.into_call()).unwrap_err();
    assert_eq!((refused.error(), drops.get()), (PushError::Full, 1));

    queue.sender().push(log(3)).unwrap();
    queue.sender().bounded(usize::MAX).push(log(4)).unwrap();
    assert!(queue.report().sites.iter().all(|site| !site.name.contains("Permit")));
    assert_eq!(flushed(&mut queue), [1, 2, 3, 4]);
    sender.push(refused.into_call()).unwrap();
    assert_eq!((flushed(&mut queue), drops.get()), (vec![5], 2));
}

#[test]
fn a_bound_of_zero_panics() {
    assert!(panic_of(|| queue().sender().bounded(0)).contains("at least one call"));
}

#[test]
fn a_call_keeps_its_place_until_what_it_owns_is_dropped() {
    let (mut queue, checks) = (queue(), Counter::default());
    let scope = queue.scope("owner");
    let sender = scope.sender().bounded(1);
    let guard = || {
        let (sender, checks) = (sender.clone(), checks.clone());
        on_drop(move || {
            assert_eq!(sender.push(log(0)), Err(PushError::Full));
            checks.add();
        })
    };
    sender.push(holding(guard(), 1)).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
    sender.push(holding(guard(), 2)).unwrap();
    assert_eq!((scope.clear().calls, checks.get()), (1, 2));
}

#[test]
fn a_panic_a_cancel_or_a_refusal_by_the_limit_gives_the_place_back() {
    let mut queue = limited(PAGE);
    let sender = queue.sender().bounded(3);
    sender.push(|_| fail("broken")).unwrap();
    assert_eq!(panic_of(|| queue.flush(&mut Log::new())), "broken");
    out_of_memory(sender.push(bulky::<PAGE>(0)));
    assert_eq!(places_left(&sender), 3);
    queue.clear();
    assert_eq!(places_left(&sender), 3);
    drop(queue);
    assert!(sender.is_closed());
}

#[test]
fn closed_comes_before_full() {
    let queue = queue();
    let sender = queue.sender().bounded(1);
    sender.push(log(1)).unwrap();
    queue.seal();
    assert_eq!(sender.push(log(2)), Err(PushError::Closed));
}

#[test]
fn a_warm_push_allocates_nothing() {
    let (mut queue, mut ran) = (queue(), Log::with_capacity(100));
    let sender = queue.sender().bounded(10);
    let mut round = || assert_eq!(places_left(&sender), queue.flush(&mut ran).unwrap().calls);
    round();
    assert_eq!(measure(round).allocations, 0);
}

#[test]
fn large_results_from_fast_workers_stay_within_the_bound() {
    const WORKERS: usize = 4;
    let (mut queue, mut ran) = (limited(256 << 10), Log::new());
    let (sender, alive) = (queue.sender().bounded(3), Arc::new(AtomicUsize::new(0)));
    thread::scope(|threads| {
        for worker in 0..WORKERS as u32 {
            let (sender, alive) = (&sender, &alive);
            threads.spawn(move || {
                for n in 0..50 {
                    // Each worker also has one in its hands.
                    assert!(alive.fetch_add(1, SeqCst) < 3 + WORKERS);
                    let alive = alive.clone();
                    let result = (vec![0_u8; MIB], on_drop(move || _ = alive.fetch_sub(1, SeqCst)));
                    sender.push_timeout(Duration::MAX, holding(result, worker * 50 + n)).unwrap();
                }
            });
        }
        while ran.len() < 50 * WORKERS && queue.wait(20 * SECOND) {
            assert!(queue.flush_once(&mut ran).calls <= 3);
        }
        drop(queue);
    });
    ran.sort_by_key(|entry| entry / 50);
    assert_eq!(ran, Log::from_iter(0..200));
}

#[test]
fn a_flood_holds_a_timer_up_by_no_more_than_the_bound() {
    let (mut queue, mut ran) = (queue(), Log::new());
    let importer = queue.sender().bounded(16);
    queue.push_after(300 * MS, log(u32::MAX)).unwrap();
    let mut turns = 0;
    while !ran.contains(&u32::MAX) {
        places_left(&importer);
        queue.advance(10 * MS);
        // A turn has time for ten calls.
        let enough = ran.len() + 10;
        queue.flush_while(&mut ran, |ran| ran.len() < enough).unwrap();
        turns += 1;
    }
    assert_eq!(turns, 31);
}

#[test]
fn a_close_a_seal_and_the_queues_drop_release_every_blocked_producer() {
    type End = fn(&mut Option<CallQueue<Log>>, &callqueue::Scope<Log>);
    let endings: [End; 3] =
        [|_, scope| _ = scope.close(), |_, scope| scope.seal(), |queue, _| *queue = None];
    for end in endings {
        let (queue, started) = (queue(), Counter::default());
        let scope = queue.scope("owner");
        let sender = scope.sender().bounded(1);
        sender.push(log(0)).unwrap();
        let mut queue = Some(queue);
        thread::scope(|threads| {
            let push = || {
                started.add();
                sender.push_timeout(Duration::MAX, log(1)).unwrap_err().error()
            };
            let workers = [(); 4].map(|()| threads.spawn(push));
            while started.get() < 4 {
                thread::yield_now();
            }
            end(&mut queue, &scope);
            assert_eq!(workers.map(|worker| worker.join().unwrap()), [PushError::Closed; 4]);
        });
    }
}
