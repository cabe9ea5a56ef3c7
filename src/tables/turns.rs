//! A first-in, first-out queue that any item can leave at once.

use std::collections::VecDeque;

use super::table::{Shrink, Table, next_capacity};

/// An item that remembers its ticket, by which it is found in the queue.
pub(crate) trait Ticketed {
    fn ticket(&self) -> u64;
    fn set_ticket(&self, ticket: u64);
}

/// Contiguous, so that later items can be prefetched: linked lists made resumes 2.4 to 5.5 times
/// slower. Room is booked when work is accepted, so a push needs no memory.
pub(crate) struct Turns<T> {
    /// An item that leaves early leaves a hole. The front is never one.
    items: VecDeque<Option<T>>,
    holes: usize,
    /// The front's ticket. The others count up from it.
    first_ticket: u64,
    /// The ticket behind the last item of the current round.
    round_end: u64,
    /// How many items may ever be in the queue at once.
    booked: usize,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), holes: 0, first_ticket: 0, round_end: 0, booked: 0 }
    }
}

/// The room that `booked` items need. The extra part lets each closing of holes serve many pushes.
#[inline(always)]
fn with_slack(booked: usize) -> usize {
    booked + booked / 16
}

impl<T: Ticketed> Turns<T> {
    /// Call `grow` first.
    #[inline(always)]
    pub(crate) fn book(&mut self) {
        self.booked += 1;
    }

    #[inline(always)]
    pub(crate) fn unbook(&mut self) {
        self.booked -= 1;
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The tickets of the items in the queue lie in this range.
    #[inline(always)]
    pub(crate) fn tickets(&self) -> std::ops::Range<u64> {
        self.first_ticket..self.first_ticket + self.items.len() as u64
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        if self.items.len() == self.items.capacity() {
            self.close_holes();
        }
        item.set_ticket(self.tickets().end);
        self.items.push_back(Some(item));
    }

    /// Pushes items in the order of the tickets that they bring.
    pub(crate) fn push_sorted(&mut self, items: impl Iterator<Item = T>) {
        let mut items = items.peekable();
        if items.peek().is_none() {
            return;
        }
        self.close_holes();
        let (start, tickets) = (self.items.len(), self.tickets().end..);
        items.for_each(|item| self.items.push_back(Some(item)));
        let added = &mut self.items.make_contiguous()[start..];
        added.sort_unstable_by_key(|item| item.as_ref().map(T::ticket));
        added.iter().flatten().zip(tickets).for_each(|(item, ticket)| item.set_ticket(ticket));
    }

    #[inline]
    pub(crate) fn remove(&mut self, ticket: u64) -> T {
        let item = self.items[(ticket - self.first_ticket) as usize].take();
        self.holes += 1;
        self.skip_holes();
        item.expect("a ticket names an item in the queue")
    }

    /// Makes the items that are there now a round. Later ones wait for the next.
    #[inline(always)]
    pub(crate) fn start_round(&mut self) {
        self.round_end = self.tickets().end;
    }

    /// The front, if it belongs to the current round.
    #[inline(always)]
    pub(crate) fn next_in_round(&self) -> Option<&T> {
        if self.first_ticket < self.round_end { self.ahead(0) } else { None }
    }

    /// The item that lies `places` behind the front.
    #[inline(always)]
    pub(crate) fn ahead(&self, places: usize) -> Option<&T> {
        self.items.get(places)?.as_ref()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.items.pop_front()?;
        self.first_ticket += 1;
        if self.holes > 0 {
            self.skip_holes();
        }
        item
    }

    /// The items from this ticket on.
    pub(crate) fn iter_from(&self, ticket: u64) -> impl Iterator<Item = &T> {
        let skipped = ticket.saturating_sub(self.first_ticket).min(self.items.len() as u64);
        self.items.range(skipped as usize..).flatten()
    }

    #[inline]
    fn skip_holes(&mut self) {
        while let Some(None) = self.items.front() {
            self.items.pop_front();
            (self.first_ticket, self.holes) = (self.first_ticket + 1, self.holes - 1);
        }
    }

    #[cold]
    fn close_holes(&mut self) {
        if std::mem::take(&mut self.holes) == 0 {
            return;
        }
        self.items.retain(Option::is_some);
        let old_round_end = std::mem::take(&mut self.round_end);
        for (item, ticket) in self.items.iter().flatten().zip(self.first_ticket..) {
            if item.ticket() < old_round_end {
                self.round_end = ticket + 1;
            }
            item.set_ticket(ticket);
        }
    }

    /// The capacity to grow to, unless one more item can be booked as it is.
    #[inline(always)]
    fn wanted(&self) -> Option<usize> {
        let needed = with_slack(self.booked + 1);
        (needed > self.items.capacity()).then(|| next_capacity(needed))
    }
}

impl<T: Ticketed> Table for Turns<T> {
    fn bytes(&self) -> usize {
        self.items.capacity() * size_of::<Option<T>>()
    }

    #[inline(always)]
    fn growth(&self) -> usize {
        self.wanted().map_or(0, |capacity| capacity.saturating_mul(size_of::<Option<T>>()))
    }

    fn grow(&mut self) -> Option<()> {
        let Some(capacity) = self.wanted() else { return Some(()) };
        self.items.try_reserve_exact(capacity - self.items.len()).ok()
    }

    fn shrink(&mut self, how: Shrink) {
        let (needed, mut smaller) = (with_slack(self.booked), VecDeque::new());
        let is_wanted = (how == Shrink::Fully || needed == 0) && needed < self.items.capacity();
        if is_wanted && smaller.try_reserve_exact(needed).is_ok() {
            self.close_holes();
            smaller.append(&mut self.items);
            self.items = smaller;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::super::table::check_growth;
    use super::*;

    type Item = Rc<(u32, Cell<u64>)>;

    impl Ticketed for Item {
        fn ticket(&self) -> u64 {
            self.1.get()
        }

        fn set_ticket(&self, ticket: u64) {
            self.1.set(ticket);
        }
    }

    #[test]
    fn it_agrees_with_a_deque_and_never_outgrows_what_was_booked() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut turns, mut oracle) = (Turns::<Item>::default(), VecDeque::new());
        let mut in_round = 0;
        for number in 0..20_000 {
            let (count, mut bytes) = (random.u64(1..4), turns.bytes());
            match random.u8(..16) {
                roll @ 0..4 if oracle.len() < 40 => {
                    for _ in 0..count {
                        check_growth(&mut turns);
                        turns.book();
                    }
                    bytes = turns.bytes();
                    let items = Vec::from_iter((0..count).map(|n| Rc::new((number, Cell::new(n)))));
                    oracle.extend(items.clone());
                    match roll {
                        0 => turns.push_sorted(items.into_iter().rev()),
                        _ => items.into_iter().for_each(|item| turns.push(item)),
                    }
                }
                4..10 if !oracle.is_empty() => {
                    let place = random.usize(..oracle.len());
                    let item = oracle.remove(place).unwrap();
                    assert!(Rc::ptr_eq(&turns.remove(item.ticket()), &item));
                    in_round -= usize::from(place < in_round);
                    turns.unbook();
                }
                10 if in_round > 0 => {
                    assert_eq!(turns.pop(), oracle.pop_front());
                    in_round -= 1;
                    turns.unbook();
                }
                11 if count == 1 => {
                    turns.start_round();
                    in_round = oracle.len();
                }
                12 if random.u8(..8) == 0 => {
                    turns.shrink(Shrink::Fully);
                    bytes = with_slack(oracle.len()) * size_of::<Item>();
                }
                _ => {}
            }
            assert_eq!((turns.bytes(), turns.is_empty()), (bytes, oracle.is_empty()));
            assert!(turns.iter_from(0).eq(&oracle));
            assert_eq!(turns.next_in_round(), oracle.front().filter(|_| in_round > 0));
        }
    }
}
