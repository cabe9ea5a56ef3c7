//! Marks between the items of a queue. A round can end at one, and new items can be put there.

use super::{Ticketed, Turns};

impl<T: Ticketed, M> Turns<T, M> {
    /// Marks the back. If the allocator has no room for one more, the last mark moves there.
    pub(crate) fn push_mark(&mut self, mark: M) {
        if self.marks.try_reserve(1).is_err() {
            self.marks.pop_back();
        }
        self.marks.push_back((self.tickets().end, mark));
    }

    pub(crate) fn marks(&self) -> impl DoubleEndedIterator<Item = &M> {
        self.marks.iter().map(|(_, mark)| mark)
    }

    /// The items before it stay before the next.
    pub(crate) fn pop_first_mark(&mut self) {
        if let (Some((ticket, _)), Some((next, _))) =
            (self.marks.pop_front(), self.marks.front_mut())
        {
            *next = ticket.max(*next);
        }
    }

    pub(crate) fn pop_last_mark(&mut self) {
        self.marks.pop_back();
    }

    pub(crate) fn free_marks(&mut self) {
        self.marks.clear();
        self.marks.shrink_to(if self.places.is_empty() { 0 } else { 4 });
    }

    /// Makes the items before the first mark a round.
    pub(crate) fn start_round_to_mark(&mut self) {
        let ticket = self.marks.front().map_or(u64::MAX, |&(ticket, _)| ticket);
        self.round_end = ticket.saturating_sub(self.first_ticket).min(self.back as u64) as usize;
    }

    /// Moves the newest `count` items to the front, before the first mark, and makes them a round. It
    /// shows each to `change`.
    pub(crate) fn send_to_front(&mut self, count: usize, mut change: impl FnMut(&mut T)) {
        self.round_end = 0;
        let newest = (self.front..self.back).rev().filter(|&at| self.places[at].is_some());
        let Some(start) = newest.take(count).last() else { return };
        // That many places, with any holes among them.
        let moved = self.back - start;
        if moved <= self.front {
            (self.front, self.back) = (self.front - moved, start);
            (0..moved).for_each(|at| self.places.swap(self.front + at, start + at));
        } else {
            self.places[self.front..self.back].rotate_right(moved);
            self.first_ticket -= moved as u64;
        }
        (self.first_hole, self.round_end) = (self.first_hole.min(self.front), self.front + moved);
        let tickets = self.tickets().start..self.tickets().start + moved as u64;
        for (place, ticket) in self.places[self.front..].iter_mut().zip(tickets.clone()) {
            if let Some(item) = place {
                item.set_ticket(ticket);
                change(item);
            }
        }
        if let Some((ticket, _)) = self.marks.front_mut() {
            *ticket = tickets.end.max(*ticket);
        }
    }

    /// Comes before the holes are closed, of which none lies before place `from`.
    pub(super) fn move_marks_past_holes(&mut self, mut from: usize) {
        let (mut holes, mut least) = (0, 0);
        for (ticket, _) in &mut self.marks {
            least = (*ticket).max(least);
            let end = (least.saturating_sub(self.first_ticket) as usize).min(self.places.len());
            holes +=
                self.places[from.min(end)..end].iter().filter(|it| it.is_none()).count() as u64;
            (*ticket, from) = (least - holes, from.max(end));
        }
    }
}
