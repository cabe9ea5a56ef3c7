//! One room: its game, its queue and its tick.

use std::sync::Arc;
use std::time::Duration;

use callqueue::{CallQueue, Co, Config, PushError, Sender};
use rayon::prelude::*;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::unconstrained;
use tokio::time::timeout;

use crate::AnyError;

pub const TICK: Duration = Duration::from_millis(10);
const PLAYERS: usize = 2_000;

#[derive(Clone, Default)]
pub struct Game {
    pub tick: u64,
    /// Player `n` moves by `n` in each tick.
    pub positions: Vec<u64>,
    pub chat: Vec<usize>,
    pub is_over: bool,
}

/// The part of a room that may go to other threads.
pub struct RoomHandle {
    pub sender: Sender<Game>,
    pub chat: mpsc::UnboundedSender<usize>,
}

/// Makes a room on this thread, hands out its handle, and runs it until its game is over.
pub async fn run(request: oneshot::Sender<RoomHandle>) -> Result<(), AnyError> {
    let wake = Arc::new(Notify::new());
    let woken = wake.clone();
    let mut queue = CallQueue::with_config(Config::new().on_wake(move || wake.notify_one()));
    let mut game = Game { positions: vec![0; PLAYERS], ..Game::default() };
    let (chat, messages) = mpsc::unbounded_channel();
    queue.spawn("chat", |co| read_chat(co, messages))?;
    queue.spawn("tick", tick)?;
    if request.send(RoomHandle { sender: queue.sender(), chat }).is_err() {
        return Ok(()); // Nobody wants the room any more.
    }

    while !game.is_over {
        _ = timeout(queue.next_deadline().unwrap_or(Duration::MAX), woken.notified()).await;
        queue.catch_up(TICK);
        // `budget.rs` shows why a flush must be unconstrained.
        unconstrained(async { queue.flush_for(&mut game, TICK / 2) }).await?;
        // A busy room never sleeps, and must still let the thread's other rooms run.
        tokio::task::yield_now().await;
    }
    // Every question that was accepted gets its answer.
    queue.stop("tick");
    queue.seal();
    unconstrained(async { queue.flush(&mut game) }).await?;
    Ok(())
}

/// A room that falls behind skips the ticks that it has missed.
async fn tick(co: Co<Game>) -> Result<(), AnyError> {
    let (mut ticks, sender) = (co.interval(TICK), co.sender());
    loop {
        ticks.tick().await;
        co.with(|game| simulate(game, &sender))?;
        // This call follows the workers' writes, so the next tick sees them all.
        sender.call(|game| game.tick += 1)?.await?;
    }
}

pub async fn read_chat(co: Co<Game>, mut messages: mpsc::UnboundedReceiver<usize>) {
    while let Some(message) = messages.recv().await {
        co.with(|game| game.chat.push(message));
    }
}

/// rayon's workers read the game in parallel, and queue their writes for the flush.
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
