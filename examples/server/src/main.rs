//! A game server on tokio, whose rooms each have a queue and a fixed tick.
//!
//! A queue is not `Send`, so a room cannot be a task that tokio moves between threads. Each room is
//! pinned to one of a few room threads, and the rest of the server reaches it through a `Sender`.

mod budget;
mod room;

use std::error::Error;
use std::thread::{self, JoinHandle};

use callqueue::PushError;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, LocalSet};

use crate::room::{Game, RoomHandle};

const THREADS: usize = 2;
const ROOMS: usize = 4;
const TICKS: u64 = 20;
/// More than the 128 that tokio lets a task receive before it must yield.
const MESSAGES: usize = 200;

type AnyError = Box<dyn Error + Send + Sync>;

/// A thread that makes rooms on request, and runs them until they close.
struct RoomThread {
    requests: mpsc::Sender<oneshot::Sender<RoomHandle>>,
    thread: JoinHandle<Result<(), AnyError>>,
}

impl RoomThread {
    fn start() -> Self {
        let (requests, mut incoming) = mpsc::channel(1);
        let thread = thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            LocalSet::new().block_on(&runtime, async {
                let mut rooms = JoinSet::new();
                while let Some(request) = incoming.recv().await {
                    rooms.spawn_local(room::run(request));
                }
                rooms.join_all().await.into_iter().collect()
            })
        });
        Self { requests, thread }
    }

    async fn open_room(&self) -> Result<RoomHandle, AnyError> {
        let (request, handle) = oneshot::channel();
        self.requests.send(request).await?;
        Ok(handle.await?)
    }

    /// Blocks until all its rooms have closed.
    fn join(self) -> Result<(), AnyError> {
        drop(self.requests);
        self.thread.join().map_err(|_| "a room thread panicked")?
    }
}

/// Stands for a connection. It is an ordinary task, which tokio may run on any of its workers.
async fn client(room: RoomHandle, home: thread::ThreadId) -> Result<(), AnyError> {
    for number in 0..MESSAGES {
        room.chat.send(number)?;
    }
    loop {
        // A `Reply` is a future, so the task waits for the room's answer without blocking.
        let question = |game: &mut Game| (game.tick, thread::current().id());
        let (tick, answered_on) = room.sender.call(question)?.await?;
        assert_eq!(answered_on, home, "a room stays on its thread");
        if tick >= TICKS {
            break;
        }
        tokio::time::sleep(room::TICK).await;
    }

    let close = |game: &mut Game| {
        game.is_over = true;
        game.clone()
    };
    let game = room.sender.call(close)?.await?;
    assert!(game.chat.iter().copied().eq(0..MESSAGES), "all messages arrive, in order");
    // The question may fall before or after a batch of its tick.
    for (&position, speed) in game.positions.iter().zip(0..) {
        assert!(position == speed * game.tick || position == speed * (game.tick + 1));
    }

    // A room that closes either refuses a question or answers it.
    match room.sender.call(|_| ()) {
        Ok(reply) => reply.await?,
        Err(error) => assert_eq!(error, PushError::Closed),
    }
    println!("a room on {home:?} ran {} ticks, and got {} messages", game.tick, game.chat.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), AnyError> {
    budget::check().await?;

    let threads: Vec<_> = (0..THREADS).map(|_| RoomThread::start()).collect();
    let mut clients = JoinSet::new();
    for home in threads.iter().cycle().take(ROOMS) {
        clients.spawn(client(home.open_room().await?, home.thread.thread().id()));
    }
    while let Some(client) = clients.join_next().await {
        client??;
    }
    tokio::task::spawn_blocking(|| threads.into_iter().try_for_each(RoomThread::join)).await?
}
