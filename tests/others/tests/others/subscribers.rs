//! A real `tracing` subscriber. It is global, so each test has a process of its own.

use callqueue::CallQueue;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

#[test]
fn a_queue_in_a_thread_local_exits_cleanly() {
    thread_local! {
        static QUEUE: CallQueue = CallQueue::new();
    }
    let output = crate::in_child_process("a_queue_in_a_thread_local", || {
        tracing_subscriber::fmt().with_max_level(Level::DEBUG).init();
        // The subscriber's own thread-locals are made later, and so are gone before the queue.
        let thread = std::thread::spawn(|| {
            QUEUE
                .with(|queue| drop(queue.spawn("idle", |_| std::future::pending::<()>()).unwrap()));
            tracing::debug!("at work");
        });
        thread.join().unwrap();
    });
    let Some(output) = output else { return };
    assert!(output.status.success(), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stdout).contains("at work"));
}

#[test]
fn resumes_and_named_calls_have_spans_only_while_profiling() {
    let output = crate::in_child_process("resumes_and_named_calls_have_spans", || {
        tracing_subscriber::fmt()
            .with_max_level(Level::TRACE)
            .with_span_events(FmtSpan::NEW)
            .init();
        let mut queue = CallQueue::<()>::new();
        for on in [0, 1] {
            queue.set_profiling(on == 1);
            queue.push(|_| ()).unwrap();
            queue.push_named(("call", on), |_| ()).unwrap();
            queue.spawn(("coroutine", on), async |_| ()).unwrap();
            queue.flush(&mut ()).unwrap();
        }
    });
    let Some(output) = output else { return };
    let text = String::from_utf8_lossy(&output.stdout);
    let spans = text.split("work{name=").skip(1).filter_map(|rest| rest.split('}').next());
    assert_eq!(Vec::from_iter(spans), ["call#1", "coroutine#1"], "{text}");
}
