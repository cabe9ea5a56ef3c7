//! Seals scopes, and pushes through bounded senders.

use std::time::Duration;

use callqueue::{BoundedSender, PushError};

use super::model::{ScopeId, State, Work};
use super::work::Token;
use super::{byte, pushes, with};

const MAX_BOUNDS: usize = 3;

#[derive(Clone)]
pub struct Bound {
    sender: BoundedSender,
    scope: ScopeId,
    calls: usize,
}

pub fn seal(scope: ScopeId, real: impl FnOnce()) {
    with(|driver| driver.model.scopes.seal(scope));
    real();
}

pub fn push_bounded<const N: usize, A: Send + 'static>(scope: ScopeId) {
    let (choice, calls) = (usize::from(byte()) % MAX_BOUNDS, usize::from(byte() % 3) + 1);
    let (place, bound) = with(|driver| {
        if choice >= driver.bounds.len() {
            let sender = driver.handles[scope].1.bounded(calls);
            driver.bounds.push(Bound { sender, scope, calls });
        }
        let place = choice.min(driver.bounds.len() - 1);
        (place, driver.bounds[place].clone())
    });
    // A call that is being dropped may or may not still count.
    let (must_refuse, may_refuse) = with(|driver| {
        let taken = |wanted: fn(&Work) -> bool| {
            driver.model.select(|work| work.bound == Some(place) && wanted(work)).len()
        };
        let surely = taken(|work| work.is_pending() || work.state == State::Running);
        assert_eq!(bound.sender.is_closed(), driver.model.scopes[bound.scope].refuses_senders());
        (surely >= bound.calls, taken(|_| true) >= bound.calls)
    });
    let way = byte() % 3;
    pushes::offer(Work { bound: Some(place), ..Work::sent(bound.scope) }, |id| {
        let token = Token::<N, A>::new(id);
        let call = move |(): &mut ()| _ = token.run();
        let result = match way {
            0 => bound.sender.push(call),
            1 => bound.sender.push_or_return(call).map_err(PushError::from),
            _ => bound.sender.push_timeout(Duration::MAX, call).map_err(PushError::from),
        };
        assert!(result.is_err() || !must_refuse, "the bound gave way");
        if result == Err(PushError::Full) {
            assert!(may_refuse, "a permit was lost");
            with(|driver| driver.model.saw("a full bounded sender"));
        }
        result
    });
}
