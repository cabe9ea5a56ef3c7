//! All the glue between calloop and the queue.

use std::time::Duration;

use calloop::EventLoop;
use callqueue::{CallQueue, Config};

use crate::Result;
use crate::editor::Editor;

/// The least time between frames.
pub const FRAME: Duration = Duration::from_millis(16);

pub struct App {
    pub events: EventLoop<'static, Editor>,
    pub queue: CallQueue<Editor>,
    pub editor: Editor,
}

impl App {
    pub fn new() -> Result<Self> {
        let events = EventLoop::try_new()?;
        let signal = events.get_signal();
        let queue = CallQueue::with_config(Config::new().on_wake(move || signal.wakeup()));
        Ok(Self { events, editor: Editor::new(&queue), queue })
    }

    pub fn run_until(&mut self, mut is_done: impl FnMut(&Editor) -> bool) -> Result<()> {
        while !is_done(&self.editor) {
            self.events.dispatch(self.queue.next_deadline(), &mut self.editor)?;
            self.queue.catch_up(FRAME);
            self.queue.flush_for(&mut self.editor, Duration::from_millis(2))?;
        }
        Ok(())
    }
}
