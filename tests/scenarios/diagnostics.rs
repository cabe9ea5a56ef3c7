//! The `track-location` and `tracing` features.

use crate::support::*;

#[test]
fn sites_have_the_location_of_their_push_only_with_the_feature() {
    let queue = queue();
    let (sender, mut batch) = (queue.sender(), queue.sender().batch());
    let first = line!() + 1;
    queue.push(log(0)).unwrap();
    queue.push_or_return(log(0)).unwrap();
    queue.push_next_frame(log(0)).unwrap();
    queue.push_after(SECOND, log(0)).unwrap();
    queue.push_once(1, log(0)).unwrap();
    queue.push_latest(2, log(0)).unwrap();
    sender.push(log(0)).unwrap();
    sender.push_or_return(log(0)).unwrap();
    sender.push_timeout(SECOND, log(0)).unwrap();
    sender.call(log(0)).unwrap();
    batch.push(log(0)).unwrap();
    batch.push_or_return(log(0)).unwrap();
    let lines = first..line!();
    batch.submit().unwrap();

    let mut locations: Vec<_> =
        queue.report().sites.into_iter().map(|site| site.location).collect();
    locations.sort();
    if cfg!(feature = "track-location") {
        assert_eq!(
            locations,
            Vec::from_iter(lines.map(|line| Some(format!("{}:{line}", file!()))))
        );
    } else {
        assert_eq!(locations, [None]);
    }
}

#[test]
#[cfg(feature = "track-location")]
fn a_runaway_gives_the_line_of_the_push() {
    let mut queue = callqueue::CallQueue::with_config(callqueue::Config::new().runaway_limit(0));
    let (defer, line) = (queue.deferrer(), line!() + 1);
    queue.push(move |_| defer.push(log(0)).unwrap()).unwrap();
    let message = queue.flush(&mut Log::new()).unwrap_err().to_string();
    assert!(message.contains(&format!(" at {}:{line} ", file!())), "{message}");
}

#[cfg(feature = "tracing")]
mod traced {
    use std::cell::RefCell;
    use std::fmt::{Debug, Write};

    use callqueue::{CallQueue, Config, Deferrer};
    use tracing::span::{Attributes, Id, Record};
    use tracing::{Event, Metadata, Subscriber, field::Field};

    use crate::support::*;

    type Reaction = Box<dyn Fn()>;

    thread_local! {
        static SEEN: RefCell<Vec<String>> = RefCell::default();
        static REACTION: RefCell<Option<Reaction>> = RefCell::default();
    }

    /// Global, because tracing caches across threads whether anyone listens.
    struct Recorder;

    fn note(line: String) {
        REACTION.with_borrow(|reaction| {
            if let Some(react) = reaction {
                SEEN.with_borrow_mut(|seen| seen.push(line));
                react();
            }
        });
    }

    impl Subscriber for Recorder {
        fn enabled(&self, _: &Metadata<'_>) -> bool {
            REACTION.try_with(|reaction| reaction.borrow().is_some()) == Ok(true)
        }

        fn register_callsite(&self, _: &Metadata<'_>) -> tracing::subscriber::Interest {
            tracing::subscriber::Interest::sometimes()
        }

        fn new_span(&self, span: &Attributes<'_>) -> Id {
            note(span.metadata().name().into());
            Id::from_u64(1)
        }

        fn event(&self, event: &Event<'_>) {
            let mut line = String::new();
            event.record(&mut |_: &Field, value: &dyn Debug| write!(line, "{value:?};").unwrap());
            note(line);
        }

        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }

    fn record(react: impl Fn() + 'static, work: impl FnOnce()) -> Vec<String> {
        static INSTALL: std::sync::Once = std::sync::Once::new();
        INSTALL.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
        REACTION.set(Some(Box::new(react)));
        work();
        REACTION.set(None);
        SEEN.take()
    }

    #[test]
    fn flushes_runaways_and_cancelled_coroutines_are_traced() {
        fn endless(defer: Deferrer<Log>) {
            defer.clone().push(move |_| endless(defer)).unwrap();
        }
        let mut queue = CallQueue::with_config(Config::new().runaway_limit(1));
        let seen = record(
            || (),
            || {
                flushed(&mut queue);
                let scope = queue.scope("enemy");
                for name in ["a", "b", "c"] {
                    scope.spawn(name, idle).unwrap();
                }
                scope.stop("a");
                scope.restart("b", idle).unwrap();
                drop(scope);
                endless(queue.deferrer());
                queue.flush(&mut Log::new()).unwrap_err();
            },
        );
        let cancelled =
            ["a", "b", "c", "b"].map(|name| format!("coroutine cancelled;enemy;{name};"));
        assert_eq!((&*seen[0], &seen[1..5], &*seen[5]), ("flush", &cancelled[..], "flush"));
        assert!(seen.len() == 7 && seen[6].starts_with("runaway") && seen[6].contains("endless"));
    }

    #[test]
    fn a_subscriber_that_pushes_to_a_full_queue_or_cancels_does_not_recurse() {
        let mut queue = limited(4 * PAGE);
        let defer = queue.deferrer();
        queue.spawn("name", idle).unwrap();
        fill(&queue);
        let react = move || {
            out_of_memory(defer.push(bulky::<100>(0)));
            defer.restart("name", idle).unwrap();
        };
        let seen = record(react, || _ = queue.flush_once(&mut Log::new()));
        assert!((1..=2).contains(&seen.len()), "{seen:?}");
    }
}
