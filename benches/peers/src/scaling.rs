//! Whether the cost per item stays level from 10,000 items to 100,000.

use std::time::Duration;

use callqueue::CallQueue;

use crate::harness::{SINK, percentile, roomy_queue, timed};

/// Does its work on `items` items, and gives the nanoseconds of the part that is measured.
type Load = fn(&mut CallQueue, u64) -> f64;

fn close_scopes(queue: &mut CallQueue, items: u64) -> f64 {
    let scopes: Vec<_> = (0..items).map(|n| queue.scope(n)).collect();
    for (n, scope) in (0..).zip(&scopes) {
        scope.push(move |_| SINK.add(n)).unwrap();
    }
    timed(|| scopes.iter().for_each(|scope| assert_eq!(scope.close().calls, 1)))
}

fn fire_timers(queue: &mut CallQueue, items: u64) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..items {
        queue
            .push_after(Duration::from_micros(random.u64(..1_000_000)), move |_| SINK.add(n))
            .unwrap();
    }
    timed(|| {
        queue.advance(Duration::from_secs(1));
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

fn keyed_pushes(queue: &mut CallQueue, items: u64) -> f64 {
    timed(|| {
        (0..items).for_each(|n| assert!(queue.push_once(n, move |_| SINK.add(n)).unwrap()));
        (0..items).for_each(|n| queue.push_latest(n, move |_| SINK.add(n)).unwrap());
        assert_eq!(queue.flush(&mut ()).unwrap().calls as u64, items);
    })
}

fn restart(queue: &mut CallQueue, items: u64) -> f64 {
    let restart_all = |queue: &mut CallQueue| {
        for n in 0..items {
            queue.restart(n, |_| std::future::pending::<()>()).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    };
    restart_all(queue);
    let time = timed(|| restart_all(queue));
    assert_eq!(queue.clear().coroutines.len() as u64, items);
    time
}

pub fn print_table() {
    let loads: [(&str, Load); 4] = [
        ("Closing a scope with one call", close_scopes),
        ("Firing a timer, deadlines at random", fire_timers),
        ("`push_once`, `push_latest` and the run", keyed_pushes),
        ("`restart` and the first poll", restart),
    ];
    println!("| Work | ns at 10,000 | ns at 100,000 | Growth | Target |\n|---|--:|--:|--:|--:|");
    for (work, load) in loads {
        let mut sizes = [10_000, 100_000].map(|items| (items, roomy_queue(), Vec::new()));
        for _ in 0..15 {
            for (items, queue, samples) in &mut sizes {
                samples.push(load(queue, *items) / *items as f64);
            }
        }
        let [few, many] = sizes.map(|(_, _, mut samples)| percentile(&mut samples, 50));
        let missed = if many / few > 2.0 { " (missed)" } else { "" };
        println!("| {work} | {few:.0} | {many:.0} | {:.2}x | 2x{missed} |", many / few);
    }
}
