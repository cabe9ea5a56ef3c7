//! A seeded game with every kind of work on one thread, which must play the same way everywhere.
//!
//! Each piece of work draws its next moves from one generator, so any change of order shows.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use callqueue::{CallQueue, Co, Deferrer, Scope, Signal};

const OWNERS: u64 = 12;
const FRAMES: u64 = 200;

/// What ran and what was dropped, in order.
type Events = Rc<RefCell<Vec<String>>>;

pub struct World {
    random: u64,
    pieces: u64,
    owners: Vec<Scope<World>>,
    alarm: Signal<u64>,
    events: Events,
}

/// Lies in each piece of work, and notes when that runs and when it is dropped.
struct Witness(u64, Events);

impl Witness {
    fn note(&self, event: impl std::fmt::Debug) {
        self.1.borrow_mut().push(format!("{} {event:?}", self.0));
    }

    fn run(&self, world: &mut World) {
        self.note("runs");
        if world.draw(4) == 0 {
            world.act();
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.note("is dropped");
    }
}

async fn script(co: Co<World>, witness: Witness) {
    let undo = co.with(World::witness);
    let _undo = co.cleanup(move |world| undo.run(world));
    for _ in 0..4 {
        let (wait, time) = co.with(|world| (world.draw(6), world.time()));
        match wait {
            0 => co.next_frame().await,
            1 => co.sleep(time).await,
            2 => witness.note(co.interval(time).tick().await),
            3 => co.tween(time, |_, share| witness.note(share.to_bits())).await,
            4 => witness.note(co.phase("physics").await),
            _ => witness.note(co.timeout(time, co.with(|it| it.alarm.listen()).next()).await),
        }
        witness.note((co.now(), co.delta()));
        co.with(|world| witness.run(world));
    }
}

impl World {
    /// A linear congruential generator, so that the numbers do not depend on the target.
    fn draw(&mut self, below: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.random >> 33) % below
    }

    /// Few values, so that deadlines often tie.
    fn time(&mut self) -> Duration {
        Duration::from_millis(25 * self.draw(8))
    }

    fn witness(&mut self) -> Witness {
        self.pieces += 1;
        Witness(self.pieces, self.events.clone())
    }

    fn act(&mut self) {
        let (it, time, key) = (self.witness(), self.time(), self.draw(4));
        let (action, one, other) = (self.draw(40), self.draw(OWNERS), self.draw(OWNERS));
        let (owner, other) = (&self.owners[one as usize], &self.owners[other as usize]);
        match action {
            0..3 => owner.push(move |world| it.run(world)).unwrap(),
            3..6 => owner.push_next_frame(move |world| it.run(world)).unwrap(),
            6..12 => drop(owner.push_after(time, move |world| it.run(world)).unwrap()),
            12..14 => drop(owner.push_once(key, move |world| it.run(world)).unwrap()),
            14..16 => owner.push_latest(key, move |world| it.run(world)).unwrap(),
            16..25 => drop(owner.spawn(key, |co| script(co, it)).unwrap()),
            25..28 => drop(owner.restart(key, |co| script(co, it)).unwrap()),
            28 => drop(owner.connect(key, &self.alarm, move |_, value| it.note(value)).unwrap()),
            29..31 => self.alarm.emit(key).unwrap(),
            31 => it.note(owner.stop(key)),
            32 => it.note(owner.clear()),
            33..36 => owner.set_paused(key == 0),
            36 => owner.set_time_scale(0.3 + key as f64 * 0.7).unwrap(),
            _ => it.note(owner.set_parent(other).is_ok()),
        }
    }
}

/// Plays on a new queue, and gives all that happened.
pub fn play(mut queue: CallQueue<World>, seed: u64) -> Vec<String> {
    let (events, root): (_, &Deferrer<World>) = (Events::default(), &queue);
    let owners = (0..OWNERS).map(|owner| root.scope(owner)).collect();
    let mut world =
        World { random: seed, pieces: 0, owners, alarm: Signal::new(), events: events.clone() };
    for _ in 0..FRAMES {
        (0..8).for_each(|_| world.act());
        queue.advance(Duration::from_secs(1) / 60);
        queue.flush(&mut world).unwrap();
        queue.flush_phase(&mut world, "physics", Duration::from_millis(10)).unwrap();
    }
    drop(queue);
    events.take()
}
