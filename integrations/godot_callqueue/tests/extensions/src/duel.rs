//! A scene that waits only for time, and prints when each thing happens.

use std::time::Duration;

use godot::prelude::*;
use godot_callqueue::awaitable;
use godot_callqueue::callqueue::Deferrer;
use godot_callqueue::prelude::*;

use crate::Calls;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The scope's time must have started with the scene.
fn log(calls: &Deferrer, what: &str) {
    godot_print!("duel: {:.3} {what}", (calls.now() - calls.overshoot()).as_secs_f64());
}

#[godot_api(secondary)]
impl Calls {
    /// Neither node may have had work before. The signal comes when all is over.
    #[func]
    fn duel(mage: Gd<Node>, rogue: Gd<Node>) -> Signal {
        let calls = mage.calls();
        let beam = calls.spawn("beam", async |co| {
            let (mut ticks, mut interval) = (0, co.interval(ms(20)));
            let burn = async {
                loop {
                    ticks += interval.tick().await;
                }
            };
            _ = co.timeout(ms(350), burn).await;
            log(&co, &format!("the beam has ticked {ticks} times"));
        });
        beam.unwrap();

        // The cut goes through a signal of Godot's.
        let bomb = calls.clone();
        let fuse = calls.push_after(ms(238), move |()| log(&bomb, "the bomb goes off")).unwrap();
        let (cut, mut cuts) =
            (mage.signals().renamed().to_untyped(), mage.signals().renamed().listen());
        calls.push_after(ms(230), move |()| cut.emit(&[])).unwrap();
        let defuse = calls.spawn("defuse", async move |co| {
            cuts.next().await;
            log(&co, if fuse.cancel() { "the fuse is cut" } else { "too late" });
            co.tween(ms(150), |(), _| ()).await;
            log(&co, "the smoke has cleared");
        });
        defuse.unwrap();

        let toast = mage.unscaled_calls().spawn("toast", async |co| {
            co.sleep(ms(250)).await;
            co.sleep(ms(250)).await;
            log(&co, "the toast goes, in unscaled time");
        });
        toast.unwrap();

        let steps = rogue.calls().spawn("steps", async |co| {
            for _ in 0..10 {
                co.sleep(ms(100)).await;
            }
            log(&co, "the rogue has taken ten steps");
        });
        awaitable(steps.unwrap())
    }
}
