//! What the editor does. Any callback may call these methods, and none of them keeps time.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use callqueue::{CallQueue, Deferrer, PushError, Scope};

pub const FADE: Duration = Duration::from_millis(500);
pub const AUTOSAVE_DELAY: Duration = Duration::from_millis(300);
/// How many of an importer's lines may wait in the queue.
pub const BACKLOG: usize = 64;

pub struct Editor {
    ui: Deferrer<Self>,
    document: Scope<Self>,
    pub lines: Vec<String>,
    /// Stands for the file.
    pub saved: Vec<String>,
    pub saves: usize,
    pub toast_opacity: f32,
    pub matches: Vec<String>,
}

impl Editor {
    pub fn new(queue: &CallQueue<Self>) -> Self {
        let (ui, document) = (queue.deferrer(), queue.scope("document"));
        let (lines, saved, matches) = Default::default();
        Self { ui, document, lines, saved, saves: 0, toast_opacity: 0.0, matches }
    }

    /// The loop has frames while the toast fades, and none after that.
    pub fn show_toast(&mut self) -> Result<(), PushError> {
        self.toast_opacity = 1.0;
        let fade = |editor: &mut Self, share| editor.toast_opacity = 1.0 - share;
        self.ui.restart("toast", move |co| co.tween(FADE, fade)).map(drop)
    }

    /// Each edit restarts the wait, so the save comes once the typing has stopped.
    pub fn type_line(&mut self, line: &str) -> Result<(), PushError> {
        self.lines.push(line.into());
        let autosave = self.document.restart("autosave", async |co| {
            co.sleep(AUTOSAVE_DELAY).await;
            co.with(Self::save);
        });
        autosave.map(drop)
    }

    fn save(&mut self) {
        self.saved.clone_from(&self.lines);
        self.saves += 1;
    }

    /// Runs `find` on a worker. Only this coroutine awaits the result, so a newer search discards it.
    pub fn search(
        &self,
        find: impl FnOnce(Vec<String>) -> Vec<String> + Send + 'static,
    ) -> Result<(), PushError> {
        let lines = self.lines.clone();
        let worker = blocking::unblock(move || find(lines));
        let search = self.document.restart("search", async move |co| {
            let matches = worker.await;
            co.with(|editor| editor.matches = matches);
        });
        search.map(drop)
    }

    /// Sends lines as fast as the editor takes them, until they end or the document closes. The
    /// thread gives the number that were accepted.
    pub fn import(
        &self,
        lines: impl Iterator<Item = String> + Send + 'static,
    ) -> JoinHandle<usize> {
        let sender = self.document.sender().bounded(BACKLOG);
        let send = move |line| sender.push_timeout(Duration::MAX, |editor| editor.lines.push(line));
        thread::spawn(move || lines.map(send).take_while(Result::is_ok).count())
    }

    /// After the seal, no thread is told that a line was accepted. The flush applies all that were.
    pub fn close(&mut self, queue: &mut CallQueue<Self>) -> crate::Result<()> {
        self.document.seal();
        queue.flush(self)?;
        self.save();
        self.document.close();
        Ok(())
    }
}
