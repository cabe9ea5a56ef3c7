//! Actions that add work.

use std::time::Duration;

use callqueue::PushError;

use super::model::{ROOT, ScopeId, State, When, Work, WorkId};
use super::script::Script;
use super::tasks::{Handle, keep};
use super::work::{Align64, Align4096, Token};
use super::{attempt, byte, pick, roll, senders, time, wake_hook, with};

pub fn push_something(scope: ScopeId) {
    match roll(16, &[0], &[0]) {
        0..6 => push::<0, u8>(scope),
        6..8 => push::<13, u8>(scope),
        8..10 => push::<200, u64>(scope),
        10 => push::<1, Align64>(scope),
        11 | 12 => push::<1300, u8>(scope),
        // Fills a page exactly on 64-bit targets, so its tag makes it a large one.
        13 => push::<3964, u8>(scope),
        14 => push::<9000, u8>(scope),
        _ => push::<1, Align4096>(scope),
    }
}

/// The names of odd keys are too long to be stored inline.
pub fn call_name(key: u8) -> String {
    format!("call {key:0width$}", width = usize::from(key % 2) * 40)
}

pub fn add(work: Work) -> WorkId {
    with(|driver| {
        let id = driver.model.works.len();
        driver.model.works.push(work);
        driver.model.alive.push(id);
        id
    })
}

fn push<const N: usize, A: Send + Unpin + 'static>(scope: ScopeId) {
    let (local, sender) = with(|driver| driver.handles[scope].clone());
    let token = Token::<N, A>::new;
    let call = |id| {
        let token = token(id);
        move |_: &mut ()| _ = token.run()
    };
    let script = |id| {
        let token = token(id);
        move |co| Script::new(co, token)
    };
    let (plain, key) = (Work::call(scope), byte() % 4);
    let keyed = Work { key: Some(key), ..plain.clone() };
    let coroutine = Work::coroutine(scope, key);
    let named = Work { name: Some(call_name(key)), ..plain.clone() };
    let sent = Work::sent(scope);
    match roll(36, &[0, 14, 14, 23, 23], &[23, 23, 23, 28]) {
        32..36 => senders::push_bounded::<N, A>(scope),
        0..3 => offer(plain, |id| local.push(call(id))),
        3 => offer(plain, |id| Ok(local.push_or_return(call(id))?)),
        4 | 5 => offer(sent, |id| sender.push(call(id))),
        6 => offer(sent, |id| Ok(sender.push_timeout(Duration::MAX, call(id))?)),
        7 => offer(sent, |id| {
            let token = token(id);
            let reply = sender.call(move |()| token.run())?;
            with(|driver| driver.replies.push((id, reply)));
            Ok(())
        }),
        8 => offer(named, |id| local.push_named(call_name(key), call(id))),
        9 => {
            offer(Work { is_sent: true, ..named }, |id| sender.push_named(call_name(key), call(id)))
        }
        10 => offer(sent, |id| {
            let token = token(id);
            sender.push_with_deferrer(move |(), given| {
                time::check_clock(scope, given);
                // Later actions go through it, which shows whether it is of the right scope.
                with(|driver| driver.handles[scope].0 = given.clone());
                token.run();
            })
        }),
        11..14 => {
            offer(Work { when: When::NextFrame, ..plain }, |id| local.push_next_frame(call(id)))
        }
        14..19 => {
            let delay = time::span();
            offer(Work { when: When::After(delay), ..plain }, |id| {
                let task = local.push_after(Duration::from_nanos(delay), call(id));
                task.map(|task| keep(id, Handle::Timer(task)))
            });
        }
        19 | 20 => {
            let rivals = with(|driver| driver.model.rivals(&keyed));
            if with(|driver| rivals.iter().any(|&id| !driver.model.works[id].doomed)) {
                assert_eq!(local.push_once(key, call(add(keyed))), Ok(false));
            } else {
                offer(keyed, |id| local.push_once(key, call(id)).map(|pushed| assert!(pushed)));
            }
        }
        21 | 22 => offer(Work { replaces: true, ..keyed }, |id| local.push_latest(key, call(id))),
        // Whether a restart in progress also stops this one is not promised.
        23..28 if with(|driver| !driver.restarts.contains(&(scope, key))) => {
            offer(coroutine, |id| {
                local.spawn(key, script(id)).map(|task| keep(id, Handle::Coroutine(task)))
            });
        }
        23..30 => {
            with(|driver| driver.restarts.push((scope, key)));
            offer(Work { replaces: true, ..coroutine }, |id| {
                local.restart(key, script(id)).map(|task| keep(id, Handle::Coroutine(task)))
            });
            with(|driver| driver.restarts.pop());
        }
        _ => {
            let taken = pick(|driver| &mut driver.batches);
            let (scope, mut batch, mut ids) =
                taken.unwrap_or_else(|| (scope, sender.batch(), Vec::new()));
            let id = add(Work::sent(scope));
            match batch.push(call(id)) {
                Ok(()) => ids.push(id),
                Err(error) => check_refusal(id, error),
            }
            with(|driver| driver.batches.push((scope, batch, ids)));
        }
    }
}

pub fn offer(work: Work, push: impl FnOnce(WorkId) -> Result<(), PushError>) {
    let (is_sent, replaces, mut result) = (work.is_sent, work.replaces, None);
    let id = add(work);
    with(|driver| driver.offered = Some(id));
    wake_hook::check_push(is_sent, || {
        result = attempt(|| push(id));
        result == Some(Ok(())) && !replaces
    });
    if let Some(Err(error)) = result {
        return check_refusal(id, error);
    }
    with(|driver| {
        driver.accept_offer();
        if result.is_none() {
            driver.model.drop_task(id);
        }
        let replaced = driver.replaced.pop().expect("the offer was accepted");
        driver.model.check_gone(&replaced);
    });
}

fn check_refusal(id: WorkId, error: PushError) {
    with(|driver| {
        let work = &driver.model.works[id];
        assert_eq!(work.state, State::Dropped);
        assert_eq!(error == PushError::Closed, driver.model.is_closed_to(work));
        if let PushError::OutOfMemory(refusal) = error {
            // A failure handler may run while the page of the call that panicked is still taken.
            let is_busy = driver.holds_memory() || driver.handles[ROOT].0.is_flushing();
            assert!(
                is_busy || refusal.requested > refusal.limit / 2,
                "an idle queue refused: {refusal}"
            );
        }
        if error == PushError::Closed && !driver.model.scopes[work.scope].closed {
            driver.model.saw("a sealed scope's refusal");
        }
    });
}

/// Submits or drops a batch.
pub fn end_batch() {
    let Some((scope, batch, ids)) = pick(|driver| &mut driver.batches) else { return };
    let submitted = byte() % 4 > 0 && {
        let closed = with(|driver| driver.model.scopes[scope].refuses_senders());
        assert_eq!(batch.submit(), if closed { Err(PushError::Closed) } else { Ok(()) });
        !closed
    };
    if submitted {
        with(|driver| {
            ids.iter().for_each(|&id| {
                driver.model.works[id].batch = Some(ids[0]);
                driver.model.accept(id);
            })
        });
    }
}
