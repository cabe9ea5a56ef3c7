//! A script that waits for time does the same things, at the same times, at any frame rate.

use bevy_time::TimeUpdateStrategy;

use crate::support::*;

#[derive(Resource, Default)]
struct Story(Vec<(u128, &'static str)>);

#[derive(EntityEvent, Clone)]
struct Hit(Entity);

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Notes the moment that the work is for, in its owner's time, which may lie before the frame's end.
fn tell(co: &Co, text: &'static str) {
    let moment = (co.now() - co.overshoot()).as_millis();
    co.with(|world| world.resource_mut::<Story>().0.push((moment, text)));
}

async fn duel(co: Co, clock: Clock) -> Result {
    let troll = co.with(|world| world.spawn(CallSpeed(0.5)).calls_on(clock).spawn("", troll).id());
    let beam = async {
        let mut ticks = co.interval(ms(20));
        loop {
            assert_eq!(ticks.tick().await, 1);
            tell(&co, "beam");
        }
    };
    co.timeout(ms(70), beam).await.expect_err("the beam has no end of its own");

    co.with(|world| {
        let hit = |mut troll: EntityWorldMut| _ = troll.trigger(Hit);
        world.commands().entity(troll).calls_on(clock).push_after(ms(10), hit);
        world.commands().calls_on(clock).spawn("fuse", async |co| {
            co.sleep(ms(48)).await;
            tell(&co, "bomb");
        });
    });
    co.with(|world| world.despawned(troll)).await;
    co.with(|world| _ = world.calls().stop("fuse"));
    tell(&co, "fuse cut");

    let bow = co.spawn("bow", async |co| {
        for _ in 0..10 {
            co.sleep(ms(7)).await;
        }
    })?;
    co.timeout(ms(75), bow).await??;
    tell(&co, "bowed");
    Ok(())
}

async fn troll(co: Co, me: Entity) {
    co.with(|world| world.listen_to::<Hit>(me)).next().await;
    tell(&co, "troll is hit");
    co.tween(ms(10), |_, _| ()).await;
    tell(&co, "troll falls");
    co.with(|world| world.despawn(me));
}

fn play(clock: Clock, frames_per_second: u32) -> Vec<(u128, &'static str)> {
    let (mut game, frame) = (Game::new(), Duration::from_secs(1) / frames_per_second);
    game.app.insert_resource(TimeUpdateStrategy::ManualDuration(frame));
    game.app.insert_resource(Time::<Fixed>::from_duration(frame)).init_resource::<Story>();
    game.world().calls_on(clock).spawn("duel", move |co| duel(co, clock));
    game.run(frames_per_second / 5);
    game.world().remove_resource::<Story>().unwrap().0
}

#[test]
fn a_duel_goes_the_same_way_at_5_and_at_250_frames_a_second() {
    // The troll's time runs at half speed, so its 45 and 55 are 90 and 110 to the others.
    let expected = [
        (20, "beam"),
        (40, "beam"),
        (60, "beam"),
        (45, "troll is hit"),
        (55, "troll falls"),
        (110, "fuse cut"),
        (180, "bowed"),
    ];
    for clock in CLOCKS {
        assert_eq!(play(clock, 5), expected, "{clock:?}");
        assert_eq!(play(clock, 250), expected, "{clock:?}");
    }
}
