//! A refusal keeps nothing, and its message is true and names the setting to change.

use std::thread;
use std::time::Duration;

use callqueue::{CallQueue, Config, Deferrer, OomCause, PushError};

use crate::allocator::{failing_from, measure};
use crate::support::page_allocator::Pages;
use crate::support::*;

fn message<T>(result: Result<T, PushError>) -> String {
    let text = out_of_memory(result).to_string();
    assert!(text.ends_with(", or see in `report` what waits"), "{text}");
    text
}

#[test]
fn the_limit_gives_figures_that_add_up() {
    let queue = limited(PAGE);
    fill(&queue);
    let expected = "the call queue is out of memory: the limit refused 4096 more bytes (4096 in use, \
                    limit 4096); raise `Config::max_bytes`, or see in `report` what waits";
    assert_eq!(message(queue.push(log(0))), expected);
}

#[test]
fn figures_that_are_under_the_limit_come_with_what_takes_the_rest() {
    // Under some limits a list is refused, which is large enough to explain the refusal by itself.
    let mut refusals = (200..256).map(|pages| {
        let queue = limited(pages * PAGE);
        (0..).try_for_each(|n| queue.push_after(SECOND, log(n)).map(drop))
    });
    let refusal = refusals.find(|&refusal| {
        let figures = out_of_memory(refusal);
        figures.in_use + figures.requested < figures.limit
    });
    let text = message(refusal.unwrap());
    assert!(text.contains("lists and spare memory") && text.contains("max_bytes"), "{text}");
}

#[test]
fn the_headroom_is_named_only_if_it_is_in_the_way() {
    let queue = limited(64 * PAGE);
    let sender = queue.sender();
    let flood = || message((0..).try_for_each(|n| sender.push(log(n))));
    assert!(flood().contains("lower `Config::headroom`"));
    fill(&queue);
    assert!(!flood().contains("headroom"));
}

#[test]
fn a_sender_that_gives_way_to_a_blocked_one_is_told_so() {
    let queue = limited(4 * PAGE);
    let (sender, mut batch) = (&queue.sender(), queue.sender().batch());
    batch.push(log(0)).unwrap();
    thread::scope(|threads| {
        threads.spawn(|| sender.push_timeout(Duration::MAX, bulky::<{ 3 * PAGE }>(1)).is_ok());
        let mut queue = queue;
        // These get through only until the other has joined the line.
        let late = || sender.push_timeout(Duration::ZERO, log(2)).map_err(PushError::from);
        let refusal = loop {
            match threads.spawn(late).join().unwrap() {
                Ok(()) => _ = flushed(&mut queue),
                refusal => break refusal,
            }
        };
        assert!(message(refusal).contains("senders that already wait"));
    });
}

#[test]
fn each_allocator_is_blamed_only_for_its_own_refusals() {
    let paged = CallQueue::with_config(Config::new().page_allocator(Pages::refusing(|_| true)));
    for refusal in [paged.push(log(0)), paged.sender().push(log(0))] {
        assert!(message(refusal).contains("give `Config::page_allocator` more"));
    }
    let plain = queue();
    let timer = failing_from(PAGE, || paged.push_after(SECOND, bulky::<PAGE>(0)).map(drop));
    for refusal in [timer, failing_from(PAGE / 2, || plain.push(log(0)))] {
        assert!(message(refusal).contains("the global allocator refused"));
    }
}

#[test]
fn a_refused_reserve_keeps_nothing_from_a_queue_that_shares_its_allocator() {
    let pages = Pages::refusing(|request| request.total > 100 * PAGE);
    let [mut greedy, other] = [(); 2]
        .map(|()| CallQueue::<Log>::with_config(Config::new().page_allocator(pages.clone())));
    greedy.reserve(3 * PAGE).unwrap();
    let before = pages.held();
    assert_eq!(greedy.reserve(200 * PAGE).unwrap_err().cause, OomCause::Allocator);
    assert_eq!((pages.held(), greedy.memory().reserved), (before, before));
    fill(&other);
    assert_eq!(other.memory().in_use, 100 * PAGE - before);
}

/// With `Rc` in place of the crate's own pointer, this would abort.
#[test]
fn a_block_that_the_allocator_refuses_is_an_error() {
    type Push = fn(&Deferrer<Log>, u32) -> Result<(), PushError>;
    let kinds: [Push; 3] = [
        |to, n| to.push_after(SECOND, log(n)).map(drop),
        |to, n| to.push_latest(n, log(n)),
        |to, n| to.spawn(n, async move |co| co.with(log(n))).map(drop),
    ];
    for push in kinds {
        let mut queue = queue();
        // From here on the tables have room, so that only the block is missing.
        push(&queue, 1).unwrap();
        let before = queue.memory().in_use;
        assert_eq!(out_of_memory(failing_from(1, || push(&queue, 2))).cause, OomCause::Allocator);
        assert_eq!((queue.memory().in_use, frame(&mut queue, SECOND)), (before, vec![1]));
    }
}

#[test]
fn a_named_call_that_is_refused_keeps_nothing_of_its_name() {
    let queue = limited(PAGE + 2000);
    let (sender, name) = (queue.sender(), "n".repeat(1000));
    queue.push(bulky::<3900>(0)).unwrap();
    let before = queue.memory().in_use;
    // The name fits, and the page does not.
    let usage = measure(|| {
        out_of_memory(queue.push_named(&name, bulky::<500>(0)));
        out_of_memory(sender.push_named(&name, bulky::<500>(0)));
    });
    assert_eq!((usage.held, queue.memory().in_use), (0, before));
}
