//! Clean-ups that a call runs itself, in the middle of a flush.

use std::future::pending;

use callqueue::Co;

use crate::support::*;

#[test]
fn the_panic_of_one_reaches_the_handler_before_the_next_call() {
    let mut queue = queue();
    queue.on_failure(|log, _| log.push(1));
    let guarded = async |co: Co<Log>| {
        let _guard = co.cleanup(|_| fail("undo"));
        pending::<()>().await;
    };
    let (task, root) = (queue.spawn("guarded", guarded).unwrap(), queue.deferrer());
    flushed(&mut queue);
    queue.push(move |log| assert_eq!(root.run_cleanups(log), 1)).unwrap();
    queue.push(log(2)).unwrap();
    task.cancel();
    assert_eq!(flushed(&mut queue), [1, 2]);
}
