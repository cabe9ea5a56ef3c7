//! What a coroutine keeps across its waits, as the locals of an `async` block would be kept: tasks
//! and the guards of clean-ups. They are dropped when it returns, panics or is cancelled.

use std::task::Waker;

use callqueue::Co;

use super::children::Kept;
use super::cleanups::Guard;
use super::model::WorkId;
use super::{byte, roll, with};

#[derive(Default)]
pub struct Holdings {
    tasks: Vec<Kept>,
    guards: Vec<Guard>,
}

impl Holdings {
    /// They lie in the driver between polls, so that the coroutine's token can drop them.
    pub fn take(id: WorkId) -> Self {
        with(|driver| driver.holdings.remove(&id)).unwrap_or_default()
    }

    pub fn put_back(self, id: WorkId) {
        with(|driver| driver.holdings.insert(id, self));
    }

    pub fn change(&mut self, id: WorkId, co: &Co, waker: &Waker) {
        let choice = usize::from(byte());
        let task = choice.checked_rem(self.tasks.len());
        match (roll(20, &[0], &[1, 1, 5, 11, 14, 18]), task) {
            (1..5, _) => {
                self.tasks.extend(Kept::start(id, co));
                if byte() % 4 == 3 {
                    self.tasks.pop().inspect(|kept| kept.start_now());
                }
            }
            (action @ 5..10, Some(place)) => {
                if action == 9 {
                    self.tasks[place].cancel();
                }
                if self.tasks[place].poll(waker).is_ready() {
                    self.tasks.remove(place);
                }
            }
            (10, Some(place)) => drop(self.tasks.remove(place)),
            (11..14, _) => self.guards.push(Guard::new(id, co)),
            (14 | 15, _) if !self.guards.is_empty() => {
                self.guards.remove(choice % self.guards.len()).end(co);
            }
            (16, Some(place)) => self.tasks[place].detach(),
            (17, Some(place)) => self.tasks[place].start_now(),
            (18 | 19, Some(place)) => self.tasks.remove(place).give_away(),
            _ => {}
        }
    }
}
