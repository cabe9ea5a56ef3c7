//! A first-in, first-out queue that any item can leave at once.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::table::{Container, Shrink, next_capacity};

mod marks;

/// An item that remembers its ticket, by which it is found in the queue.
pub(crate) trait Ticketed {
    fn ticket(&self) -> u64;
    fn set_ticket(&self, ticket: u64);
}

/// Contiguous, so that later items can be prefetched: linked lists made resumes 2.4 to 5.5 times
/// slower. It is no ring either, as wrapping the indices took a quarter of a resume. Room is booked
/// when work is accepted, so a push needs no memory.
pub(crate) struct Turns<T, M = ()> {
    /// The items lie in `front..back`. One that leaves early leaves a hole, but never at the front.
    places: Vec<Option<T>>,
    front: usize,
    back: usize,
    holes: usize,
    /// No hole lies before this place, so closing them need not touch the items there.
    first_hole: usize,
    /// The place behind the last item of the current round.
    round_end: usize,
    /// The ticket of place 0. The others count up from it.
    first_ticket: u64,
    /// How many items may ever be in the queue at once, and how many there is room for.
    booked: usize,
    bookable: usize,
    /// Places between the items that its user has marked, each with the ticket behind it.
    marks: VecDeque<(u64, M)>,
}

impl<T, M> Default for Turns<T, M> {
    fn default() -> Self {
        let (places, front, back, holes, first_hole, round_end, booked, bookable, marks) =
            Default::default();
        // Items that are sent to the front get tickets below this.
        let first_ticket = 1 << 32;
        Self {
            places,
            front,
            back,
            holes,
            first_hole,
            round_end,
            first_ticket,
            booked,
            bookable,
            marks,
        }
    }
}

/// The places that `booked` items need. The extra part lets each move of the items serve many pushes.
fn with_slack(booked: usize) -> usize {
    booked.saturating_add(booked / 16)
}

/// Fills a place that is known to be empty, and so spares the check for something to drop.
#[inline(always)]
fn fill<T: Ticketed>(place: &mut Option<T>, item: T, ticket: u64) {
    item.set_ticket(ticket);
    mem::forget(place.replace(item));
}

impl<T: Ticketed, M> Turns<T, M> {
    /// It must have room.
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
        self.front == self.back
    }

    pub(crate) fn len(&self) -> usize {
        self.back - self.front - self.holes
    }

    /// The tickets of the items in the queue lie in this range.
    #[inline(always)]
    pub(crate) fn tickets(&self) -> Range<u64> {
        self.first_ticket + self.front as u64..self.first_ticket + self.back as u64
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        let ticket = self.tickets().end;
        let Some(place) = self.places.get_mut(self.back) else { return self.pack_and_push(item) };
        fill(place, item, ticket);
        self.back += 1;
    }

    #[cold]
    #[inline(never)]
    fn pack_and_push(&mut self, item: T) {
        self.pack(0);
        assert!(self.back < self.places.len(), "room is booked before a push");
        self.push(item);
    }

    /// Moves all of `other`'s items to the back.
    #[inline]
    pub(crate) fn take_from<U: Ticketed>(
        &mut self,
        other: &mut Turns<U>,
        convert: impl Fn(U) -> T,
    ) {
        if self.back + (other.back - other.front) > self.places.len() {
            self.pack(0);
        }
        let (mut back, first_ticket, places) = (self.back, self.first_ticket, &mut self.places[..]);
        for item in other.places[other.front..other.back].iter_mut().filter_map(Option::take) {
            fill(&mut places[back], convert(item), first_ticket + back as u64);
            back += 1;
        }
        self.back = back;
        other.rewind();
    }

    /// Pushes items in the order of the tickets that they bring.
    pub(crate) fn push_sorted(&mut self, items: impl Iterator<Item = T>) {
        let mut count = 0;
        for item in items {
            if self.back == self.places.len() {
                self.pack(count);
            }
            self.places[self.back] = Some(item);
            (self.back, count) = (self.back + 1, count + 1);
        }
        let tickets = self.tickets().end - count as u64..;
        let added = &mut self.places[self.back - count..self.back];
        added.sort_unstable_by_key(|item| item.as_ref().map(T::ticket));
        added.iter().flatten().zip(tickets).for_each(|(item, ticket)| item.set_ticket(ticket));
    }

    #[inline]
    pub(crate) fn remove(&mut self, ticket: u64) -> T {
        let place = (ticket - self.first_ticket) as usize;
        let item = self.places[place].take();
        (self.holes, self.first_hole) = (self.holes + 1, self.first_hole.min(place));
        self.skip_holes();
        item.expect("a ticket names an item in the queue")
    }

    /// Makes the items that are there now a round. Later ones wait for the next.
    #[inline(always)]
    pub(crate) fn start_round(&mut self) {
        self.round_end = self.back;
    }

    #[inline(always)]
    pub(crate) fn is_round_over(&self) -> bool {
        self.front >= self.round_end
    }

    /// The front, if it belongs to the current round.
    #[inline(always)]
    pub(crate) fn next_in_round(&self) -> Option<&T> {
        if self.is_round_over() { None } else { self.ahead(0) }
    }

    /// The item that lies `places` behind the front.
    #[inline(always)]
    pub(crate) fn ahead(&self, places: usize) -> Option<&T> {
        self.places.get(self.front + places)?.as_ref()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.places.get_mut(self.front)?.take()?;
        self.front += 1;
        if self.holes > 0 {
            self.skip_holes();
        } else if self.is_empty() {
            self.rewind();
        }
        Some(item)
    }

    /// The items from this ticket on.
    pub(crate) fn iter_from(&self, ticket: u64) -> impl Iterator<Item = &T> {
        let start = ticket.clamp(self.tickets().start, self.tickets().end) - self.first_ticket;
        self.places[start as usize..self.back].iter().flatten()
    }

    #[inline(always)]
    fn skip_holes(&mut self) {
        while self.holes > 0 && self.ahead(0).is_none() {
            (self.front, self.holes) = (self.front + 1, self.holes - 1);
        }
        if self.is_empty() {
            self.rewind();
        }
    }

    /// Starts again at place 0, once no item is left.
    #[inline(always)]
    fn rewind(&mut self) {
        self.first_ticket += self.back as u64;
        (self.front, self.back, self.holes, self.round_end) = (0, 0, 0, 0);
    }

    /// Moves the items to the first places. They keep their tickets, unless there are holes.
    /// The last `unsorted` of them keep theirs in any case.
    #[cold]
    fn pack(&mut self, unsorted: usize) {
        let (len, front) = (self.places.len(), mem::take(&mut self.front));
        self.places.truncate(self.back);
        self.places.drain(..front);
        self.first_ticket += front as u64;
        self.round_end = self.round_end.saturating_sub(front);
        let first_hole = mem::replace(&mut self.first_hole, usize::MAX).saturating_sub(front);
        if mem::take(&mut self.holes) > 0 {
            let in_round = self.places.get(first_hole..self.round_end).unwrap_or_default();
            self.round_end -= in_round.iter().filter(|place| place.is_none()).count();
            self.move_marks_past_holes(first_hole);
            let (mut kept, sorted_end) = (first_hole, self.places.len() - unsorted);
            for place in first_hole..self.places.len() {
                let Some(item) = self.places[place].take() else { continue };
                if place < sorted_end {
                    item.set_ticket(self.first_ticket + kept as u64);
                }
                self.places[kept] = Some(item);
                kept += 1;
            }
            self.places.truncate(kept);
        }
        self.back = self.places.len();
        self.places.resize_with(len, || None);
    }

    /// The vector has that capacity.
    fn set_len(&mut self, len: usize) {
        self.places.resize_with(len, || None);
        self.bookable = len - len / 17;
    }
}

impl<T: Ticketed, M> Container for Turns<T, M> {
    fn bytes(&self) -> usize {
        self.places.len() * size_of::<Option<T>>()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.booked < self.bookable
    }

    fn grown_bytes(&self) -> usize {
        next_capacity(self.places.len()).saturating_mul(size_of::<Option<T>>())
    }

    fn grow(&mut self) -> Option<()> {
        // With room for these, a few marks need no memory either.
        self.marks.try_reserve(if size_of::<M>() > 0 { 2 } else { 0 }).ok()?;
        let len = next_capacity(self.places.len());
        self.places.try_reserve_exact(len - self.places.len()).ok().map(|()| self.set_len(len))
    }

    fn shrink(&mut self, how: Shrink) {
        let (needed, mut smaller) = (with_slack(self.booked), Vec::new());
        let is_wanted = (how == Shrink::Fully || needed == 0) && needed < self.places.len();
        if is_wanted && smaller.try_reserve_exact(needed).is_ok() {
            if needed > 0 {
                self.pack(0);
            }
            smaller.extend(self.places.drain(..self.back));
            self.places = smaller;
            self.set_len(needed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::VecDeque;
    use std::rc::Rc;

    use super::*;
    use crate::collections::table::check_growth;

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
        // How many items are in the round, and how many lie before each mark.
        let (mut in_round, mut marks) = (0, VecDeque::<usize>::new());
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
                        1 => {
                            let mut other = Turns::default();
                            other.grow().unwrap();
                            items.into_iter().for_each(|item| other.push(item));
                            turns.take_from(&mut other, |item| item);
                            assert!(other.is_empty());
                        }
                        2 if !marks.is_empty() => {
                            items.into_iter().for_each(|item| turns.push(item));
                            turns.send_to_front(count as usize, |_| ());
                            oracle.rotate_right(count as usize);
                            marks.iter_mut().for_each(|before| *before += count as usize);
                            turns.start_round_to_mark();
                            in_round = marks[0];
                        }
                        _ => items.into_iter().for_each(|item| turns.push(item)),
                    }
                }
                4..10 if !oracle.is_empty() => {
                    let place = random.usize(..oracle.len());
                    let item = oracle.remove(place).unwrap();
                    assert!(Rc::ptr_eq(&turns.remove(item.ticket()), &item));
                    in_round -= usize::from(place < in_round);
                    marks.iter_mut().for_each(|before| *before -= usize::from(place < *before));
                    turns.unbook();
                }
                10 if in_round > 0 => {
                    assert_eq!(turns.pop(), oracle.pop_front());
                    in_round -= 1;
                    marks.iter_mut().for_each(|before| *before = before.saturating_sub(1));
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
                13 if marks.len() < 3 => {
                    turns.push_mark(());
                    marks.push_back(oracle.len());
                }
                14 if !marks.is_empty() => {
                    turns.start_round_to_mark();
                    turns.pop_first_mark();
                    in_round = marks.pop_front().unwrap();
                }
                _ => {}
            }
            assert_eq!(turns.len(), oracle.len());
            assert_eq!((turns.bytes(), turns.is_empty()), (bytes, oracle.is_empty()));
            assert!(turns.iter_from(0).eq(&oracle));
            assert_eq!(turns.next_in_round(), oracle.front().filter(|_| in_round > 0));
        }
    }
}
