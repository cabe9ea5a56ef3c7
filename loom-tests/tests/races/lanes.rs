use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, Ordering};
use loom::thread;

use crate::*;

#[test]
fn producers_against_a_flip() {
    model(|| {
        let mut queue = queue(8);
        let producers = [[1, 2], [3, 4]].map(|entries| {
            let sender = queue.sender();
            thread::spawn(move || entries.into_iter().for_each(|n| sender.push(log(n)).unwrap()))
        });
        let defer = queue.deferrer();
        queue.push(move |_| defer.push(log(0)).unwrap()).unwrap();
        let mut ran = flushed(&mut queue);
        producers.into_iter().for_each(|producer| producer.join().unwrap());
        ran.extend(flushed(&mut queue));
        let place = |entry| ran.iter().position(|&n| n == entry).unwrap();
        assert!(ran.len() == 5 && place(1) < place(2) && place(3) < place(4), "{ran:?}");
    });
}

#[test]
fn a_push_that_happened_before_runs_first_across_the_lanes() {
    model(|| {
        let mut queue = queue(8);
        let (scope, pushed) = (queue.scope("owner"), Arc::new(AtomicBool::new(false)));
        let (sender, flag) = (queue.sender(), pushed.clone());
        // Opens a page, so that the later pushes may take the fast path.
        queue.push(|_| ()).unwrap();
        let worker = thread::spawn(move || {
            sender.push(log(1)).unwrap();
            flag.store(true, Ordering::Release);
        });
        let seen = [(&*queue, 2), (&*scope, 3)].map(|(to, entry)| {
            let seen = pushed.load(Ordering::Acquire);
            to.push(log(entry)).unwrap();
            seen
        });
        worker.join().unwrap();
        let ran = flushed(&mut queue);
        assert!(
            ran.len() == 3 && (!seen[0] || ran[0] == 1) && (!seen[1] || ran[2] == 3),
            "{ran:?}"
        );
    });
}

#[test]
fn exactly_one_gets_the_last_page() {
    model(|| {
        let mut queue = queue(1);
        let workers = [1, 2].map(|entry| {
            let sender = queue.sender();
            thread::spawn(move || sender.push(page_filler(entry)).is_ok().then_some(entry))
        });
        let local = queue.push(page_filler(3)).is_ok().then_some(3);
        let accepted: Log =
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).chain(local).collect();
        assert_eq!((accepted.len(), queue.memory().reserved), (1, PAGE));
        assert_eq!(flushed(&mut queue), accepted);
    });
}

#[test]
fn a_recycled_page_passes_between_threads_intact() {
    model(|| {
        let mut queue = queue(2);
        queue.push(page_filler(1)).unwrap();
        let sender = queue.sender();
        let worker = thread::spawn(move || {
            Log::from_iter(
                [2, 3].into_iter().filter(|&entry| sender.push(page_filler(entry)).is_ok()),
            )
        });
        let mut ran = flushed(&mut queue);
        queue.shrink_to(0);
        let accepted = worker.join().unwrap();
        ran.extend(flushed(&mut queue));
        assert_eq!((ran[0], &ran[1..], queue.memory().in_use), (1, &accepted[..], 0));
    });
}
