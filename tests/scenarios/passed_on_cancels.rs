//! A cancel is no failure, however far it is passed on. Any other error still is.

use std::error::Error;
use std::fmt;

use callqueue::{Co, Config, PushError, WaitError};
use futures::future::join;

use crate::support::*;

type Boxed = Box<dyn Error>;

async fn walk(_: Co<Lines>) {
    std::future::pending().await
}

/// It gives its cause only as a source.
#[derive(Debug)]
struct Wrapper<E>(E);

impl<E> fmt::Display for Wrapper<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the step failed")
    }
}

impl<E: Error + 'static> Error for Wrapper<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

/// The failures when a coroutine's walk is stopped.
fn after_a_stop<E: fmt::Display + 'static>(
    start: impl AsyncFnOnce(Co<Lines>) -> Result<(), E> + 'static,
) -> Lines {
    let mut queue = logging_with(Config::new());
    queue.spawn("boss", async |co| start(co).await).unwrap();
    assert_eq!((lines_of(&mut queue).len(), queue.stop("walk")), (0, 1));
    let mut lines = lines_of(&mut queue);
    queue.advance(SECOND);
    lines.extend(lines_of(&mut queue));
    assert_eq!(queue.running("boss"), 0);
    lines
}

#[test]
fn it_passes_through_any_number_of_coroutines_and_resumes() {
    let phase = async |co: Co<Lines>| -> Result<(), Boxed> { Ok(co.spawn("walk", walk)?.await?) };
    let two_levels =
        async move |co: Co<Lines>| -> Result<(), Boxed> { co.spawn("phase", phase)?.await? };
    assert_eq!(after_a_stop(two_levels), [""; 0]);
    let beside_a_sleep =
        async |co: Co<Lines>| join(co.spawn("walk", walk).unwrap(), co.sleep(SECOND)).await.0;
    assert_eq!(after_a_stop(beside_a_sleep), [""; 0]);
}

#[test]
fn it_may_be_the_source_of_a_boxed_error() {
    let wrapped = async |co: Co<Lines>| -> Result<(), Box<dyn Error + Send + Sync>> {
        Ok(co.spawn("walk", walk)?.await.map_err(|it| Wrapper(Wrapper(it)))?)
    };
    assert_eq!(after_a_stop(wrapped), [""; 0]);
}

#[test]
fn another_error_straight_after_a_cancel_is_reported_with_its_causes() {
    let fails = async |co: Co<Lines>| -> Result<(), Boxed> {
        assert_eq!(co.spawn("walk", walk)?.await, Err(WaitError::Cancelled));
        Err(Wrapper(WaitError::TimedOut).into())
    };
    assert_eq!(
        after_a_stop(fails),
        ["coroutine `boss` failed: the step failed: the wait timed out"]
    );
}

#[test]
fn an_actor_may_die_during_a_step_or_between_two() {
    for dies_at in [500, 1500] {
        let mut queue = logging_with(Config::new());
        let actor = queue.scope("actor");
        let steps = actor.deferrer();
        let scene = async move |co: Co<Lines>| -> Result<(), Boxed> {
            loop {
                steps.spawn("step", async |co| co.sleep(SECOND).await)?.await?;
                co.sleep(SECOND).await;
            }
        };
        queue.spawn("scene", scene).unwrap();
        queue.push_after(dies_at * MS, |_| drop(actor)).unwrap();
        for _ in 0..4 {
            assert_eq!(lines_of(&mut queue), [""; 0]);
            queue.advance(SECOND);
        }
        assert_eq!(queue.running("scene"), 0);
    }
}

#[test]
fn a_refusal_for_another_reason_is_still_a_failure() {
    let mut queue = logging_with(Config::new());
    queue.spawn("emit", async |_| Err::<(), _>(PushError::Full)).unwrap();
    assert_eq!(lines_of(&mut queue).len(), 1);
}

#[test]
fn the_plain_types_of_std_may_be_returned() {
    let mut queue = queue();
    let plain = (
        std::num::NonZeroI32::MIN,
        std::ops::ControlFlow::<u8>::Break(1),
        std::net::Ipv4Addr::LOCALHOST,
    );
    let task = queue.spawn("plain", async move |_| plain).unwrap();
    flushed(&mut queue);
    assert_eq!(output(task), Ok(plain));
}
