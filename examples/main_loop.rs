//! A small headless game, as a tour of the crate: `cargo run --release --example main_loop`.

use std::collections::BTreeMap;
use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Co, Config, Deferrer, PushError, Scope, Signal};

const FRAME: Duration = Duration::from_millis(100);

/// The context that every call receives. It holds a `Deferrer`, so calls can defer more.
struct World {
    defer: Deferrer<World>,
    /// Holds the work of all slimes, so that they can be paused together.
    level: Scope<World>,
    slimes: BTreeMap<u32, Slime>,
    /// Gives the size of each slime that dies.
    died: Signal<u32>,
    next_id: u32,
    score: u64,
}

struct Slime {
    size: u32,
    hp: i32,
    /// Dropping this cancels everything that the slime has queued.
    work: Scope<World>,
}

impl World {
    fn new(queue: &CallQueue<World>) -> Self {
        let (defer, level) = (queue.deferrer(), queue.scope("level"));
        Self { defer, level, slimes: BTreeMap::new(), died: Signal::new(), next_id: 0, score: 0 }
    }

    fn say(&self, event: impl std::fmt::Display) {
        println!("  {:.1}s  {event}", self.defer.now().as_secs_f32());
    }

    fn add_slime(&mut self, size: u32) {
        let (id, work) = (self.next_id, self.level.scope(("slime", self.next_id)));
        self.next_id += 1;
        work.spawn("poison", move |co| poison(co, id, 2)).expect("room for a poison");
        self.slimes.insert(id, Slime { size, hp: 10 * size as i32, work });
        self.say(format_args!("slime {id} appears"));
    }

    /// Walks the scene. It cannot change the scene meanwhile, so it defers the changes.
    fn update(&self) -> Result<(), PushError> {
        for (&id, slime) in &self.slimes {
            if slime.hp <= 0 {
                slime.work.push(move |world| world.kill(id))?;
            }
        }
        Ok(())
    }

    fn kill(&mut self, id: u32) {
        let Some(slime) = self.slimes.remove(&id) else { return };
        self.say(format_args!("slime {id} dies, and its poison with it"));
        // The handlers run later in this same flush.
        self.died.emit(slime.size).expect("room for the handlers");
    }

    fn split(&mut self, size: u32) {
        if size > 1 {
            self.add_slime(size / 2);
            self.add_slime(size / 2);
        }
    }
}

/// It needs no exit: it ends with its slime.
async fn poison(co: Co<World>, id: u32, damage: i32) {
    let mut doses = co.interval(FRAME);
    loop {
        let damage = damage * doses.tick().await as i32;
        co.with(|world| world.slimes.get_mut(&id).expect("its owner is alive").hp -= damage);
    }
}

/// It lies outside the level, so it goes on while that is paused.
async fn pause_menu(co: Co<World>) {
    co.sleep(FRAME * 5).await;
    co.with(|world| world.level.set_paused(true));
    // However the menu ends, the level goes on.
    let _resume = co.cleanup(|world| world.level.set_paused(false));
    let fade = |world: &mut World, share: f32| {
        world.say(format_args!("the menu is at {share:.1}, the level at {:?}", world.level.now()));
    };
    co.tween(FRAME * 2, fade).await;
}

async fn autosave(co: Co<World>) -> Result<(), &'static str> {
    co.sleep(FRAME * 2).await;
    Err("the disk is full")
}

fn play() -> Result<(), Box<dyn Error>> {
    println!("A game");
    let mut queue = CallQueue::<World>::new();
    queue.on_failure(|world, failure| world.say(failure));
    queue.set_profiling(true);
    let mut world = World::new(&queue);
    world.add_slime(2);
    queue.spawn("pause menu", pause_menu)?;
    queue.spawn("autosave", autosave)?;
    queue.connect("split", &world.died, World::split)?;
    queue.connect("score", &world.died, |world, _| world.score += 100)?;
    let victory = queue.spawn("victory", |co| co.until(|world| world.slimes.is_empty()))?;

    // A timer strengthens the poison. However often it restarts, one is left.
    world.slimes[&0].work.push_after(FRAME * 3, |world| {
        let slime = &world.slimes[&0].work;
        for damage in 1..=14 {
            slime.restart("poison", move |co| poison(co, 0, damage)).expect("room for a poison");
        }
        world.say(format_args!("14 restarts leave {} poison", slime.running("poison")));
    })?;

    // Workers send their results as calls.
    let workers = [1000, 2000].map(|bonus| {
        let sender = queue.sender();
        thread::spawn(move || sender.push(move |world| world.score += bonus))
    });

    while !victory.is_finished() {
        queue.advance(FRAME);
        world.update()?;
        queue.flush(&mut world)?;
    }
    for worker in workers {
        worker.join().expect("a worker does not panic")?;
    }
    queue.flush(&mut world)?;
    world.say(format_args!("final score {}", world.score));
    println!("{}", queue.take_profile());
    Ok(())
}

fn count_down(world: &mut World, left: u32) {
    if left > 0 {
        world.defer.push(move |world| count_down(world, left - 1)).expect("a chain needs no room");
    }
}

fn long_chain() -> Result<(), Box<dyn Error>> {
    println!("A long chain");
    let mut queue = CallQueue::new();
    let mut world = World::new(&queue);
    count_down(&mut world, 100_000);
    let start = Instant::now();
    let calls = queue.flush(&mut world)?.calls;
    let (time, peak) = (start.elapsed(), queue.memory().peak);
    println!("  {calls} calls in {time:.1?}, with at most {peak} bytes in use");
    Ok(())
}

fn relayout(world: &mut World) {
    world.defer.push(relayout).expect("a chain needs no room");
}

fn runaway() -> Result<(), Box<dyn Error>> {
    println!("An endless chain");
    let mut queue = CallQueue::new();
    let mut world = World::new(&queue);
    queue.push(relayout)?;
    println!("  {}", queue.flush(&mut world).expect_err("the chain never ends"));
    println!("  {}", queue.clear());
    Ok(())
}

fn out_of_memory() -> Result<(), Box<dyn Error>> {
    println!("A full queue");
    let mut queue = CallQueue::with_config(Config::new().max_bytes(16 << 10));
    let mut world = World::new(&queue);
    let refused = loop {
        if let Err(refused) = queue.push_or_return(|world| world.score += 1) {
            break refused;
        }
    };
    println!("  {refused}\n{}", queue.report());
    let accepted = queue.flush(&mut world)?.calls;
    queue.push(refused.into_call())?;
    queue.flush(&mut world)?;
    println!("  all {accepted} calls ran, and then the refused one: score {}", world.score);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    play()?;
    long_chain()?;
    runaway()?;
    out_of_memory()
}
