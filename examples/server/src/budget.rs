//! Why a flush inside tokio is wrapped in `unconstrained`.
//!
//! tokio gives a task a budget of 128 operations on its channels, sockets and timers. After that
//! they all claim not to be ready, until the task yields. A flush never yields, and all its
//! coroutines spend the budget of the one task that runs it.
//!
//! In a spawned task, or on a current-thread runtime, the rest of the work is then put off to a later
//! flush. Directly under a multi-threaded `#[tokio::main]`, tokio wakes the coroutine again at once,
//! and the flush ends in a runaway.

use callqueue::{CallQueue, Config};
use tokio::sync::mpsc;
use tokio::task::{LocalSet, unconstrained};

use crate::room::{Game, read_chat};
use crate::{AnyError, MESSAGES};

/// Must be awaited by `main` itself.
pub async fn check() -> Result<(), AnyError> {
    let (mut queue, mut game) = with_waiting_messages()?;
    unconstrained(async { queue.flush(&mut game) }).await?;
    assert_eq!(game.chat.len(), MESSAGES);
    println!("with `unconstrained`, one flush got all {MESSAGES} messages");

    let (mut queue, mut game) = with_waiting_messages()?;
    let runaway = queue.flush(&mut game).expect_err("the budget runs out");
    println!("without it, {} arrived, and {runaway}", game.chat.len());
    assert!(game.chat.len() < MESSAGES);
    assert_eq!(runaway.culprits[0].name, "chat");
    assert!(runaway.to_string().contains("keeps waking itself"));

    let in_a_task = tokio::task::spawn_blocking(flush_in_a_local_task).await??;
    println!("in a local task, {in_a_task} arrived, with no error");
    assert!(in_a_task < MESSAGES);
    Ok(())
}

/// Flushes as a room would without `unconstrained`, and counts the messages that arrived.
fn flush_in_a_local_task() -> Result<usize, AnyError> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let tasks = LocalSet::new();
    let room = tasks.spawn_local(async {
        let (mut queue, mut game) = with_waiting_messages()?;
        queue.flush(&mut game)?;
        Ok(game.chat.len())
    });
    tasks.block_on(&runtime, room)?
}

fn with_waiting_messages() -> Result<(CallQueue<Game>, Game), AnyError> {
    // The default limit would make the runaway take two million polls.
    let queue = CallQueue::with_config(Config::new().runaway_limit(10_000));
    let (chat, messages) = mpsc::unbounded_channel();
    (0..MESSAGES).try_for_each(|number| chat.send(number))?;
    queue.spawn("chat", |co| read_chat(co, messages))?;
    Ok((queue, Game::default()))
}
