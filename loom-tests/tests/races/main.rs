//! Explores the interleavings of each race. Here a page is 512 bytes, and waits never time out, so
//! a lost wake shows as a deadlock. Set `LOOM_MAX_PREEMPTIONS` to go deeper than 2.

mod cancels;
mod lanes;
mod local_work;
mod pauses;
mod permits;
mod pressure;
mod seals;
mod waiters;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use callqueue_loom::{CallQueue, Config};
use loom::sync::{Condvar, Mutex};

const PAGE: usize = 512;

type Log = Vec<u8>;

/// Runs `race` on a loom thread, because the stack of the model's own is too small.
fn model(race: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(move || {
        loom::thread::Builder::new().stack_size(1 << 15).spawn(race).unwrap().join().unwrap();
    });
}

fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> loom::thread::JoinHandle<T> {
    loom::thread::Builder::new().stack_size(1 << 15).spawn(work).unwrap()
}

fn queue(pages: usize) -> CallQueue<Log> {
    CallQueue::with_config(Config::new().max_bytes(pages * PAGE))
}

fn log(entry: u8) -> impl FnOnce(&mut Log) + Send {
    move |log| log.push(entry)
}

/// Takes most of a page.
fn page_filler(entry: u8) -> impl FnOnce(&mut Log) + Send {
    let payload = [entry; 300];
    move |log| {
        assert_eq!(payload, [entry; 300]);
        log.push(entry);
    }
}

fn flushed(queue: &mut CallQueue<Log>) -> Log {
    let mut log = Log::new();
    queue.flush(&mut log).unwrap();
    log
}

/// What an event loop sleeps on, and the wake hook raises.
#[derive(Default)]
struct Event(Arc<(Mutex<bool>, Condvar)>);

impl Event {
    fn config(&self) -> Config {
        let event = self.0.clone();
        Config::new().on_wake(move || {
            *event.0.lock().unwrap() = true;
            event.1.notify_one();
        })
    }

    fn clear(&self) {
        *self.0.0.lock().unwrap() = false;
    }

    fn wait(&self) {
        let mut raised = self.0.0.lock().unwrap();
        while !std::mem::take(&mut *raised) {
            raised = self.0.1.wait(raised).unwrap();
        }
    }
}

/// Counts drops. Hidden from loom, so that it adds no ordering.
#[derive(Clone, Default)]
struct Drops(Arc<AtomicUsize>);

struct Counted(Drops);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.0.fetch_add(1, Relaxed);
    }
}

impl Drops {
    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    fn call(&self, entry: u8) -> impl FnOnce(&mut Log) + Send + use<> {
        let counted = Counted(self.clone());
        move |log| {
            let _counted = counted;
            log.push(entry);
        }
    }
}
