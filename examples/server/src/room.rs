//! One room: its game, its queue and its tick.

use std::time::Duration;

use callqueue::{CallQueue, Co, PushError, Sender};
use rayon::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio::task::unconstrained;

use crate::AnyError;

const TICK: Duration = Duration::from_millis(10);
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

/// Makes a room on this thread, hands out its handle, and ticks until its game is over.
pub async fn run(request: oneshot::Sender<RoomHandle>) -> Result<(), AnyError> {
    let mut queue = CallQueue::new();
    let mut game = Game { positions: vec![0; PLAYERS], ..Game::default() };
    let (chat, messages) = mpsc::unbounded_channel();
    queue.spawn("chat", |co| read_chat(co, messages))?;
    let sender = queue.sender();
    if request.send(RoomHandle { sender: sender.clone(), chat }).is_err() {
        return Ok(()); // Nobody wants the room any more.
    }

    let mut ticks = tokio::time::interval(TICK);
    while !game.is_over {
        ticks.tick().await;
        queue.advance(TICK);
        simulate(&game, &sender)?;
        // `budget.rs` shows why a flush must be unconstrained. It runs one round only, so that a
        // client which asks again at once cannot hold up the tick.
        unconstrained(async { queue.flush_once(&mut game) }).await;
        game.tick += 1;
    }
    Ok(())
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
