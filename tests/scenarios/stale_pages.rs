//! A call frees the page that the flush was reading. Under `cfg(callqueue_sanitize)`,
//! AddressSanitizer sees a flush that reads on.

use crate::support::*;

#[test]
fn a_call_looks_past_the_cancelled_rest_of_its_page() {
    let mut queue = queue();
    let (defer, scope) = (queue.deferrer(), queue.scope("cancelled"));
    let look = move |log: &mut Log| {
        assert!(!defer.is_empty());
        log.push((defer.memory().in_use / PAGE) as u32);
    };
    queue.push(look).unwrap();
    scope.push(bulky::<3000>(0)).unwrap();
    queue.push(bulky::<3000>(7)).unwrap();
    drop(scope);
    assert_eq!(queue.memory().in_use, 2 * PAGE);
    assert_eq!(flushed(&mut queue), [1, 7]);
}

#[test]
fn a_call_cancels_the_rest_of_its_page() {
    let mut queue = queue();
    let scope = queue.scope("cancelled");
    let (defer, inside) = (queue.deferrer(), scope.deferrer());
    let cancel = move |log: &mut Log| {
        drop(scope);
        log.push((defer.memory().in_use / PAGE) as u32);
    };
    queue.push(cancel).unwrap();
    inside.push(bulky::<3000>(0)).unwrap();
    queue.push(bulky::<3000>(7)).unwrap();
    assert_eq!(flushed(&mut queue), [1, 7]);
}
