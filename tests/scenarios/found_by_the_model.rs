//! Faults that the random programs of `tests/model` found, each cut down to its cause.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use callqueue::{CallQueue, Deferrer};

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
fn a_profile_counts_work_whose_panic_unwinds_from_the_flush() {
    let mut queue = CallQueue::<()>::new();
    queue.set_profiling(true);
    queue.push_named("faulty", |()| resume_unwind(Box::new(()))).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| queue.flush(&mut ()))).is_err());
    let rows = queue.take_profile().rows;
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (&*row.name, row.runs))), [("faulty", 1)]);
}

#[test]
fn a_call_that_a_destructor_pushes_while_next_frame_calls_are_cleared_runs() {
    struct PushesOnDrop(Deferrer<u32>);

    impl Drop for PushesOnDrop {
        fn drop(&mut self) {
            self.0.push(|runs| *runs += 1).unwrap();
        }
    }

    let (mut queue, mut runs) = (CallQueue::<u32>::new(), 0);
    let guard = PushesOnDrop(queue.deferrer());
    queue.push_next_frame(move |_| drop(guard)).unwrap();
    queue.flush(&mut runs).unwrap();
    queue.clear();
    queue.flush(&mut runs).unwrap();
    assert_eq!(runs, 1);
}
