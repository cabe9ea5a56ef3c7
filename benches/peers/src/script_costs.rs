//! What phases and clean-ups cost, beside the same work without them.

use callqueue::Co;

use crate::coroutines::MANY;
use crate::costs::pair;
use crate::harness::{FRAME, SINK, SINKS};
use crate::race::Race;
use crate::spawns::SPAWNS;
use crate::today::{coroutines, roomy_queue, spawns};

fn on_a_phase() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    for n in 0..MANY {
        let step = async |co: Co| {
            loop {
                co.phase("physics").await;
                SINK.add(1);
            }
        };
        queue.spawn(n, step).unwrap();
    }
    move || _ = queue.flush_phase(&mut (), "physics", FRAME).unwrap()
}

/// The other side counts each end in a destructor, and this one in a clean-up.
fn restarts_with_a_cleanup() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    move || {
        for name in 0..SPAWNS {
            let stun = async |co: Co| {
                let _undo = co.cleanup(|()| SINKS[1].add(1));
                SINK.add(1);
                std::future::pending::<()>().await;
            };
            queue.restart(name, stun).unwrap();
        }
        queue.flush(&mut ()).unwrap();
    }
}

pub fn races() -> [Race; 2] {
    let each_frame = || coroutines::each_frame(roomy_queue(), MANY);
    [
        pair("10,000 coroutines on a phase, or on `next_frame`", MANY, on_a_phase, each_frame),
        pair("1,000 restarts with a clean-up", SPAWNS, restarts_with_a_cleanup, spawns::restart),
    ]
}
