//! Four seconds of play, with every kind of work, a pause and slow motion.

use std::time::Duration;

use callqueue::{CallQueue, Co};

use crate::clock::Clock;
use crate::show;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
struct World {
    frame: u32,
    health: u32,
    steps: [u32; 3],
    redraws: u32,
    log: Vec<String>,
}

impl World {
    fn note(&mut self, event: &str) {
        self.log.push(format!("frame {}: {event}", self.frame));
    }
}

async fn walk(co: Co<World>, enemy: usize) {
    loop {
        co.with(|world| world.steps[enemy] += 1);
        co.next_frame().await;
    }
}

async fn attack(co: Co<World>, enemy: usize) {
    let mut swings = co.interval(SECOND / 2);
    loop {
        let hits = swings.tick().await;
        co.with(|world| {
            world.health -= hits;
            world.note(&format!("enemy {enemy} hits"));
        });
        co.push_once("redraw", |world| world.redraws += 1).unwrap();
    }
}

async fn quest(co: Co<World>) -> Result<(), String> {
    co.sleep_until(SECOND).await;
    let health = co.sender().call(|world| world.health).unwrap().await.unwrap();
    co.timeout(SECOND, co.sleep(SECOND * 60))
        .await
        .map_err(|_| format!("too slow at {health} health"))
}

pub fn fight(clock: Clock) {
    let mut queue = CallQueue::with_config(clock.config());
    let mut world = World { health: 100, ..World::default() };
    queue.on_failure(|world: &mut World, failure| world.note(&failure.to_string()));
    queue.spawn("quest", quest).unwrap();
    queue.push_after(SECOND * 3, |world| world.note("the gate opens")).unwrap();
    let enemies = [0, 1, 2].map(|enemy| {
        let scope = queue.scope(("enemy", enemy));
        scope.spawn("walk", move |co| walk(co, enemy)).unwrap();
        scope.spawn("attack", move |co| attack(co, enemy)).unwrap();
        scope
    });

    for frame in 0..240 {
        world.frame = frame;
        match frame {
            40 => enemies[0].set_time_scale(0.3).unwrap(),
            70 | 130 => enemies[1].set_paused(frame == 70),
            200 => world.note(&enemies[2].close().to_string()),
            _ => {}
        }
        queue.advance(SECOND / 60);
        // However the budget cuts the frame, the work runs in the same order.
        while queue.flush_for(&mut world, Duration::from_micros(5)).unwrap().remaining {}
    }

    let World { health, steps, redraws, log, .. } = world;
    show!("{}", log.join("\n"));
    show!("health {health}, steps {steps:?}, redraws {redraws}");
    show!("times {:?}", enemies.each_ref().map(|enemy| enemy.now()));
}
