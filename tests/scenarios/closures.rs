//! Closures of awkward sizes and alignments, through every way in.

use std::cell::Cell;
use std::hint::black_box;

use callqueue::Deferrer;

use crate::support::*;

const WAYS: usize = 10;

thread_local!(static DROPS: Cell<usize> = const { Cell::new(0) });

/// Has exactly `N` bytes, if `A` allows.
struct Payload<const N: usize, A>([u8; N], [A; 0]);

impl<const N: usize, A> Drop for Payload<N, A> {
    fn drop(&mut self) {
        assert!(black_box(std::ptr::from_ref(self)).is_aligned());
        assert!(self.0.iter().enumerate().all(|(at, &byte)| byte == (at % 251) as u8));
        DROPS.set(DROPS.get() + 1);
    }
}

fn call<const N: usize, A: Send>() -> impl FnOnce(&mut Log) + Send {
    let payload = Payload::<N, A>(std::array::from_fn(|at| (at % 251) as u8), []);
    move |log| {
        drop(payload);
        log.push(1);
    }
}

fn push_every_way<const N: usize, A: Send + 'static>(root: &Deferrer<Log>, scope: &Deferrer<Log>) {
    let ways: [&dyn Fn(); WAYS] = [
        &|| root.push(call::<N, A>()).unwrap(),
        &|| scope.push(call::<N, A>()).unwrap(),
        &|| root.sender().push(call::<N, A>()).unwrap(),
        &|| scope.sender().push(call::<N, A>()).unwrap(),
        &|| drop(scope.sender().call(call::<N, A>()).unwrap()),
        &|| scope.push_next_frame(call::<N, A>()).unwrap(),
        &|| drop(scope.push_after(SECOND, call::<N, A>()).unwrap()),
        &|| scope.push_latest(0, call::<N, A>()).unwrap(),
        &|| {
            let mut batch = scope.sender().batch();
            batch.push(call::<N, A>()).unwrap();
            batch.submit().unwrap();
        },
        &|| {
            let call = call::<N, A>();
            scope.spawn(0, async move |co| co.with(call)).unwrap();
        },
    ];
    ways.iter().for_each(|push| push());
}

fn survives<const N: usize, A: Send + 'static>() {
    // Debug builds copy a large closure many times.
    let thread = std::thread::Builder::new().stack_size(32 << 20).spawn(|| {
        let mut queue = queue();
        let scope = queue.scope("owner");
        push_every_way::<N, A>(&queue, &scope);
        assert_eq!((frame(&mut queue, SECOND).len(), DROPS.take()), (WAYS, WAYS));

        let (root, inner) = (queue.deferrer(), scope.deferrer());
        queue.push(move |_| push_every_way::<N, A>(&root, &inner)).unwrap();
        let ran = flushed(&mut queue).len() + frame(&mut queue, SECOND).len();
        assert_eq!((ran, DROPS.take()), (WAYS, WAYS));

        push_every_way::<N, A>(&queue, &scope);
        queue.clear();
        assert_eq!((frame(&mut queue, SECOND).len(), DROPS.take()), (0, WAYS));
        assert_eq!(queue.memory().in_use, 0);
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn empty_closures_run_and_drop_once() {
    survives::<0, u8>();
}

#[test]
fn padded_closures_run_intact() {
    survives::<3, u8>();
    survives::<41, u64>();
    survives::<49, u8>();
}

#[test]
fn closures_aligned_to_4096_run_intact() {
    #[repr(align(4096))]
    struct Aligned;
    survives::<0, Aligned>();
    survives::<1, Aligned>();
}

#[test]
fn closures_of_about_a_page_run_intact() {
    survives::<3944, u8>();
    survives::<3968, u8>();
    survives::<3969, u8>();
    survives::<PAGE, u8>();
}

#[test]
fn closures_of_100_kib_run_intact() {
    survives::<{ 100 << 10 }, u8>();
}

#[test]
fn every_way_to_queue_16_kib_fits_a_small_stack_in_a_debug_build() {
    const N: usize = 16 << 10;
    on_a_small_stack(|| {
        let (mut queue, signal) = (queue(), callqueue::Signal::new());
        let (sender, call) = (queue.sender(), bulky::<N>(1));
        let ways: [&dyn Fn() -> bool; 15] = [
            &|| queue.push(call).is_ok(),
            &|| queue.push_or_return(call).is_ok(),
            &|| queue.push_named(0, call).is_ok(),
            &|| queue.push_next_frame(call).is_ok(),
            &|| queue.push_after(SECOND, call).is_ok(),
            &|| queue.push_once(0, call).is_ok(),
            &|| queue.push_latest(1, call).is_ok(),
            &|| queue.spawn(0, async move |co| co.with(call)).is_ok(),
            &|| queue.connect(0, &signal, move |log, ()| call(log)).is_ok(),
            &|| sender.push(call).is_ok(),
            &|| sender.push_named(0, call).is_ok(),
            &|| sender.push_timeout(SECOND, call).is_ok(),
            &|| sender.push_with_deferrer(move |log, _| call(log)).is_ok(),
            &|| sender.call(call).is_ok(),
            &|| sender.bounded(1).push(call).is_ok(),
        ];
        assert!(ways.iter().all(|push| push()));
        signal.emit(()).unwrap();
        assert_eq!(frame(&mut queue, SECOND).len(), 15);
    });
}
