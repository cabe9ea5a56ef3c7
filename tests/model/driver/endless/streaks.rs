//! A coroutine that loops over waits which are always ready. It must yield after every 128.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use callqueue::{Co, Signal};

use super::saw;
use crate::driver::{byte, one_of};

const LONGEST_STREAK: usize = 128;
const MS: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Debug)]
enum Wait {
    Condition,
    EmptyTween,
    SignalThatIsGone,
    OwnEmit,
    /// A value that the listener held before the resume. It does not count.
    OldValue,
    SpentTask,
    SpentSleep,
    SpentFrame,
    SpentYield,
    /// A condition under a timeout that has expired.
    LastLook,
    /// No wait, but a `start_now` of a coroutine that has a streak of its own.
    InnerStreak,
}

/// Also says whether it had to be polled again.
async fn watch<F: Future>(future: F) -> (F::Output, bool) {
    let (mut future, mut polls) = (pin!(future), 0);
    let output = poll_fn(|context| {
        polls += 1;
        future.as_mut().poll(context)
    })
    .await;
    assert!(polls <= 2, "it yields only once");
    (output, polls == 2)
}

async fn inner_streak(co: Co) {
    for count in 0..=LONGEST_STREAK {
        assert_eq!(watch(co.until(|()| true)).await.1, count == LONGEST_STREAK);
    }
}

async fn spin(co: Co, pattern: Vec<Wait>, waits: usize) {
    let (own, old) = (Signal::new(), Signal::new());
    let (mut own_values, mut old_values) = (own.listen(), old.listen());
    let mut gone = Signal::<()>::new().listen();
    (0..waits).for_each(|_| old.emit(()).unwrap());
    let mut expired = Vec::from_iter((0..waits).map(|_| co.timeout(MS, co.until(|()| true))));
    let mut task = co.spawn("spent", async |_| {}).unwrap();
    let (mut sleep, mut frame, mut pause) = (co.sleep(MS), co.next_frame(), co.yield_now());
    (&mut task).await.unwrap();
    (&mut frame).await;
    (&mut sleep).await;
    (&mut pause).await;

    let mut streak = 0;
    for wait in pattern.into_iter().cycle().take(waits) {
        let has_yielded = match wait {
            Wait::Condition => watch(co.until(|()| true)).await.1,
            Wait::EmptyTween => watch(co.tween(Duration::ZERO, |(), _| {})).await.1,
            Wait::SignalThatIsGone => watch(gone.next()).await.1,
            Wait::OwnEmit => {
                own.emit(()).unwrap();
                let (value, has_yielded) = watch(own_values.next()).await;
                value.map(|()| has_yielded).expect("a yield loses no value")
            }
            Wait::SpentTask => watch(&mut task).await.1,
            Wait::SpentSleep => watch(&mut sleep).await.1,
            Wait::SpentFrame => watch(&mut frame).await.1,
            Wait::SpentYield => watch(&mut pause).await.1,
            Wait::LastLook => {
                let (result, has_yielded) = watch(expired.pop().unwrap()).await;
                result.map(|()| has_yielded).expect("a yield is no last look")
            }
            Wait::OldValue => {
                assert_eq!(watch(old_values.next()).await, (Some(()), false));
                continue;
            }
            Wait::InnerStreak => {
                if streak % 50 == 49 {
                    let inner = co.deferrer().spawn("inner", inner_streak).unwrap();
                    assert!(co.with(|it| co.start_now(it, &inner)) && !inner.is_finished());
                }
                continue;
            }
        };
        assert_eq!(has_yielded, streak == LONGEST_STREAK, "{wait:?} after {streak}");
        streak = match (has_yielded, wait) {
            (false, _) => streak + 1,
            // Its value is older than the new resume.
            (true, Wait::OwnEmit) => 0,
            (true, _) => 1,
        };
        has_yielded.then(|| saw("a wait that yields although it is ready"));
    }
}

pub fn run() {
    use Wait::*;
    let all = [
        Condition,
        EmptyTween,
        SignalThatIsGone,
        OwnEmit,
        OldValue,
        SpentTask,
        SpentSleep,
        SpentFrame,
        SpentYield,
        LastLook,
        InnerStreak,
    ];
    let pattern = Vec::from_iter((0..=byte() % 5).map(|_| one_of(all)));
    let mut queue = super::queue(usize::MAX);
    let task =
        queue.spawn("spin", |co| spin(co, pattern, if cfg!(miri) { 140 } else { 700 })).unwrap();
    queue.flush(&mut ()).unwrap();
    queue.advance(2 * MS);
    queue.flush(&mut ()).unwrap();
    assert!(task.is_finished());
}
