//! The table of jobs, and the lists and indexes through it.

use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::Duration;

use foldhash::fast::FixedState;

use super::Coroutine;
use super::frame_waiters::FrameWaiters;
use super::job::{BY_KEY, BY_NAME, IN_SCOPE, Job, NEXT_FRAME, Status, Work, hash_in};
use super::line::{FAR, Line, NEAR};
use super::{ScopeState, When};
use crate::Key;
use crate::raw::Owner;
use crate::report::Census;
use crate::tables::{Arena, Id, Index, Link, List, Timeline};

pub(super) struct Jobs<C: ?Sized + 'static> {
    pub(super) all: Arena<Job<C>>,
    pub(super) timers: Timeline,
    /// Keyed calls and coroutines, by scope and key.
    pub(super) by_key: Index<BY_KEY>,
    /// Coroutines, by name alone.
    pub(super) by_name: Index<BY_NAME>,
    pub(super) coroutines: usize,
    /// The capacity of the inbox's list of woken coroutines.
    pub(super) wake_capacity: usize,
    pub(super) len: usize,
    pub(super) line: Line,
    pub(super) frame_waiters: FrameWaiters,
    /// The calls that wait for the next frame.
    next_frame: List<NEXT_FRAME>,
    next_serial: u64,
    /// Keeps its seed in itself. foldhash's `RandomState` keeps one in a static of each library.
    hasher: FixedState,
}

impl<C: ?Sized> Jobs<C> {
    pub(super) fn new() -> Self {
        Self {
            all: Arena::default(),
            timers: Timeline::default(),
            by_key: Index::default(),
            by_name: Index::default(),
            coroutines: 0,
            wake_capacity: 0,
            len: 0,
            line: Line::default(),
            frame_waiters: FrameWaiters::default(),
            next_frame: List::default(),
            next_serial: 0,
            hasher: FixedState::with_seed(RandomState::new().hash_one(0)),
        }
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<&Job<C>> {
        self.all.get(id.index).filter(|job| job.serial == id.serial)
    }

    pub(super) fn wake_handle(&self, index: u32) -> Option<&crate::inbox::WakeHandle> {
        let job = self.all.get(index).filter(|job| !job.is_doomed())?;
        if let Work::Coroutine(_, handle) = &job.work { Some(handle) } else { None }
    }

    /// Adds a job that is in no line yet. The tables must have room.
    pub(super) fn insert(
        &mut self,
        scope: &Rc<ScopeState>,
        key: Option<Key>,
        heap_bytes: usize,
        work: impl FnOnce(Id) -> Work<C>,
    ) -> Id {
        let serial = self.next_serial;
        self.next_serial += 1;
        self.len += 1;
        let index = self.all.insert(|index| Job {
            work: work(Id { index, serial }),
            scope: scope.clone(),
            serial,
            links: Default::default(),
            key_hash: 0,
            heap_bytes,
            key,
        });
        let job = &self.all[index];
        let (is_keyed, is_coroutine) = (job.key.is_some(), job.is_coroutine());
        self.all[index].key_hash = job.key.as_ref().map_or(0, |key| self.hash(key, is_coroutine));
        let mut siblings = scope.jobs.get();
        siblings.push(&mut self.all, index);
        scope.jobs.set(siblings);
        if is_keyed {
            self.by_key.insert(&mut self.all, index);
        }
        if is_coroutine {
            self.by_name.insert(&mut self.all, index);
            self.coroutines += 1;
        }
        Id { index, serial }
    }

    pub(super) fn remove(&mut self, index: u32) -> Job<C> {
        self.doom(index);
        let job = &self.all[index];
        let (is_keyed, is_coroutine) = (job.key.is_some(), job.is_coroutine());
        let mut siblings = job.scope.jobs.get();
        siblings.remove(&mut self.all, index);
        if is_keyed {
            self.by_key.remove(&mut self.all, index);
        }
        if is_coroutine {
            self.by_name.remove(&mut self.all, index);
            self.coroutines -= 1;
        }
        self.len -= 1;
        let job = self.all.remove(index);
        job.scope.jobs.set(siblings);
        job
    }

    /// Makes sure that a job never runs again. It can still be found, until it is removed.
    pub(super) fn doom(&mut self, index: u32) {
        let job = &self.all[index];
        let mut was = job.status().replace(Status::Doomed);
        if let Work::Coroutine(coroutine, alarm) = &job.work {
            alarm.silence();
            if was == Status::NextFrame {
                was = if self.frame_waiters.remove(coroutine) {
                    Status::Suspended
                } else {
                    Status::Ready
                };
            }
        }
        match was {
            Status::Ready => self.line.cancelled_one(|id| is_ready(&self.all, id)),
            Status::NextFrame => self.next_frame.remove(&mut self.all, index),
            Status::Timer => self.timers.cancelled_one(|id| is_timer(&self.all, id)),
            Status::Suspended | Status::Doomed => {}
        }
    }

    /// Puts a new job in line for a later frame.
    pub(super) fn delay(&mut self, id: Id, when: When) {
        if let When::At(deadline) = when {
            self.all[id.index].status().set(Status::Timer);
            self.timers.insert(deadline, id);
        } else {
            self.all[id.index].status().set(Status::NextFrame);
            self.next_frame.push(&mut self.all, id.index);
        }
    }

    /// Takes out of line the next call that a frame starting at `now` releases.
    pub(super) fn pop_due(&mut self, now: Duration) -> Option<u32> {
        if let Some(index) = self.next_frame.first() {
            self.next_frame.remove(&mut self.all, index);
            return Some(index);
        }
        // The job arrives while the heap is being repaired.
        self.timers.first().inspect(|id| self.all.prefetch(id.index));
        self.timers.pop_due(now, |id| is_timer(&self.all, id)).map(|id| id.index)
    }

    /// Zero if anything waits for the next frame.
    pub(super) fn next_deadline(&mut self) -> Option<Duration> {
        if !self.next_frame.is_empty() || self.frame_waiters.len() > 0 {
            return Some(Duration::ZERO);
        }
        self.timers.next_deadline(|id| is_timer(&self.all, id))
    }

    /// Puts a job in line, behind the lane's calls before `position`.
    pub(super) fn make_ready(&mut self, index: u32, position: u64) {
        let job = &self.all[index];
        if let Work::Coroutine(coroutine, _) = &job.work {
            return self.wake(coroutine.clone(), position);
        }
        let id = job.id(index);
        job.status().set(Status::Ready);
        self.make_room_in_line(1);
        self.line.push_call(id, position);
    }

    /// Like `make_ready`. Does nothing if the coroutine is in line already, or cancelled.
    pub(super) fn wake(&mut self, coroutine: Rc<Coroutine>, position: u64) {
        let waits = match coroutine.status.get() {
            Status::NextFrame => self.frame_waiters.remove(&coroutine),
            status => status == Status::Suspended,
        };
        if waits {
            coroutine.status.set(Status::Ready);
            self.make_room_in_line(1);
            self.line.push_coroutine(coroutine, position);
        }
    }

    pub(super) fn wake_frame_waiters(&mut self, position: u64) {
        self.make_room_in_line(self.frame_waiters.len());
        self.line.push_coroutines(self.frame_waiters.drain(), position);
    }

    fn make_room_in_line(&mut self, count: usize) {
        self.line.make_room(count, |id| is_ready(&self.all, id));
    }

    /// Takes the call whose turn was just popped. `None` if it was cancelled.
    pub(super) fn start_call(&mut self) -> Option<u32> {
        let id = self.line.pop_call();
        self.line.later_call(FAR).inspect(|later| self.all.prefetch(later.index));
        if let Some(later) = self.line.later_call(NEAR).and_then(|later| self.all.get(later.index))
        {
            self.prefetch_neighbours(later);
        }
        if !is_ready(&self.all, id) {
            self.line.skipped_one();
            return None;
        }
        // So that removing it does not count as a cancel.
        self.all[id.index].status().set(Status::Suspended);
        Some(id.index)
    }

    /// Fetches what removing a call will touch.
    fn prefetch_neighbours(&self, job: &Job<C>) {
        let fetch = |link: Link| {
            link.prev().into_iter().chain(link.next()).for_each(|index| self.all.prefetch(index))
        };
        fetch(job.links[IN_SCOPE]);
        if job.key.is_some() {
            fetch(job.links[BY_KEY]);
            self.by_key.prefetch(job);
        }
    }

    pub(super) fn shrink_line(&mut self) {
        self.line.shrink_to_fit(self.len, |id| is_ready(&self.all, id));
    }

    /// The top bit keeps coroutine names apart from the keys of calls.
    pub(super) fn hash(&self, key: &Key, is_coroutine: bool) -> u32 {
        // The multiplication spreads keys that count up over the high bits, which pick the bucket.
        let hash = (self.hasher.hash_one(key).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32;
        hash ^ (u32::from(is_coroutine) << 31)
    }

    /// The jobs of one scope with this key and hash, oldest first.
    pub(super) fn with_key(
        &self,
        scope: Owner,
        key: &Key,
        hash: u32,
    ) -> impl Iterator<Item = (u32, &Job<C>)> {
        let candidates = self.by_key.candidates(hash_in(scope, hash)).iter(&self.all);
        candidates.map(|index| (index, &self.all[index])).filter(move |(_, job)| {
            job.key_hash == hash && job.scope.index == scope && job.key.as_ref() == Some(key)
        })
    }

    pub(super) fn describe_all(&self, census: &mut Census) {
        self.all.iter().filter(|job| !job.is_doomed()).for_each(|job| job.describe(census));
    }

    pub(super) fn describe_ready(&self, census: &mut Census) {
        for index in self.line.jobs(|id| is_ready(&self.all, id)) {
            self.all[index].describe(census);
        }
    }
}

fn has_status<C: ?Sized>(all: &Arena<Job<C>>, id: Id, status: Status) -> bool {
    all.get(id.index).is_some_and(|job| job.serial == id.serial && job.status().get() == status)
}

fn is_timer<C: ?Sized>(all: &Arena<Job<C>>, id: Id) -> bool {
    has_status(all, id, Status::Timer)
}

fn is_ready<C: ?Sized>(all: &Arena<Job<C>>, id: Id) -> bool {
    has_status(all, id, Status::Ready)
}
