//! A fixed-tick server. rayon workers submit batches, and a tokio task awaits replies.

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, PushError, Sender};
use rayon::prelude::*;

const TICK: Duration = Duration::from_millis(10);
const TICKS: u64 = 50;
const PLAYERS: usize = 10_000;

struct Game {
    tick: u64,
    positions: Vec<u64>,
}

/// Workers read the game in parallel, and queue their writes for the flush.
fn simulate(game: &Game, sender: &Sender<Game>) -> Result<(), PushError> {
    game.positions.par_iter().enumerate().chunks(256).try_for_each(|players| {
        let mut batch = sender.batch();
        for (player, position) in players {
            let moved = position + player as u64;
            batch.push(move |game| game.positions[player] = moved)?;
        }
        batch.submit()
    })
}

/// Stands for an admin endpoint. It asks until the server shuts down, and counts the answers.
async fn watch(sender: Sender<Game>) -> u32 {
    let mut answers = 0;
    while let Ok(reply) = sender.call(|game| (game.tick, game.positions[1])) {
        let Ok((tick, position)) = reply.await else { break };
        // The question may fall before or after this tick's batch.
        assert!(position == tick || position == tick + 1);
        answers += 1;
    }
    answers
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut queue = CallQueue::new();
    let mut game = Game { tick: 0, positions: vec![0; PLAYERS] };
    let sender = queue.sender();

    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let watcher = runtime.spawn(watch(queue.sender()));
    let network = thread::spawn(move || runtime.block_on(watcher));
    queue.wait(Duration::MAX);

    let (start, mut calls) = (Instant::now(), 0);
    while game.tick < TICKS {
        queue.advance(TICK);
        simulate(&game, &sender)?;
        // A client that asks again at once must not hold up the tick, so run one round only.
        calls += queue.flush_once(&mut game).calls;
        game.tick += 1;
        thread::sleep((TICK * game.tick as u32).saturating_sub(start.elapsed()));
    }
    let peak = queue.memory().peak;
    // This releases the watcher, whether it is asking or waiting.
    drop(queue);
    let answers = network.join().expect("the watcher does not panic")?;

    println!("{TICKS} ticks ran {calls} calls in at most {peak} bytes, and gave {answers} answers");
    assert!(game.positions.iter().zip(0..).all(|(&position, player)| position == player * TICKS));
    assert!(answers > 0);
    Ok(())
}
