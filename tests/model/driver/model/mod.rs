//! A plain, safe model of the promises. It is told of every event, and checks that it is allowed.

mod after_each;
mod cleanups;
mod deadlines;
mod failures;
mod families;
mod flush;
mod frames;
mod line;
mod phases;
mod scopes;
mod signals;
mod work;

use std::collections::BTreeMap;

use after_each::AfterEach;
pub use after_each::HookKind;
use cleanups::Cleanups;
use deadlines::Deadlines;
pub use deadlines::Sleep;
use failures::Failures;
use flush::Flush;
pub use flush::Reach;
use frames::FrameWait;
use line::{Cause, Line};
pub use phases::PHASES;
use phases::Phases;
pub use scopes::Scope;
use scopes::Scopes;
pub use work::{Role, State, When, Work};

pub type WorkId = usize;
pub type ScopeId = usize;
pub type Nanos = u64;
pub type Seen = BTreeMap<&'static str, usize>;
pub const ROOT: ScopeId = 0;

#[derive(Default)]
pub struct Model {
    pub works: Vec<Work>,
    /// The work that has not been dropped.
    pub alive: Vec<WorkId>,
    pub scopes: Scopes,
    pub line: Line,
    /// In the order of their pushes and first polls.
    frame_waits: Vec<FrameWait>,
    deadlines: Deadlines,
    pub cleanups: Cleanups,
    pub after_each: AfterEach,
    /// The coroutines that are being polled, innermost last. One that has ended stays until it is
    /// dropped, with `false`.
    polled: Vec<(WorkId, bool)>,
    /// Those that `start_now` has been asked for, innermost last.
    pub starting: Vec<WorkId>,
    /// That of the last work to run.
    last_batch: Option<WorkId>,
    pub phases: Phases,
    /// There is at most one at a time.
    pub closing_soon: Option<ScopeId>,
    /// A `close_soon` counts as work until a flush, even if its scope is closed in another way.
    pub was_asked_to_close: bool,
    advances: usize,
    pub failures: Failures,
    pub is_profiling: bool,
    /// The runs that the next profile must show, by `Work::name`, and how many of them a flush ran.
    pub profile: BTreeMap<Option<String>, (usize, usize)>,
    pub flush: Flush,
    /// How often each kind of event has been checked.
    pub seen: Seen,
    /// Whether the current flush, or the next profile, may count the start or end of a connection.
    pub is_flush_vague: bool,
    pub is_profile_vague: bool,
    /// The cancelled calls of emits whose values have yet to be dropped. They look all alike.
    pub cancelled_values: usize,
}

impl Model {
    pub fn saw(&mut self, event: &'static str) {
        *self.seen.entry(event).or_default() += 1;
    }

    /// Looks only at work that has not been dropped.
    pub fn select(&self, wanted: impl Fn(&Work) -> bool) -> Vec<WorkId> {
        self.alive.iter().copied().filter(|&id| wanted(&self.works[id])).collect()
    }

    /// The work of its scope, kind and key that a cancel would find.
    pub fn rivals(&self, of: &Work) -> Vec<WorkId> {
        let place = |work: &Work| (work.scope, work.is_coroutine, work.key);
        self.select(|work| place(work) == place(of) && work.can_be_cancelled())
    }

    pub fn is_closed_to(&self, work: &Work) -> bool {
        let scope = &self.scopes[work.scope];
        if work.is_sent { scope.refuses_senders() } else { scope.closed }
    }

    /// Gives the work that it replaces.
    pub fn accept(&mut self, id: WorkId) -> Vec<WorkId> {
        let work = self.works[id].clone();
        assert_eq!(work.state, State::Offered);
        assert!(!self.is_closed_to(&work), "a closed scope accepted work");
        let mut replaced = if work.replaces { self.rivals(&work) } else { Vec::new() };
        replaced.retain(|&old| work.is_coroutine || !self.works[old].doomed);
        let replaced = self.cancel(&replaced);
        self.works[id].state = State::Waiting;
        match work.when {
            When::Now if work.is_connection() => self.is_flush_vague = true,
            When::Now => _ = self.line_up(id, Cause::Push),
            When::NextFrame => self.await_frame(id, work.scope),
            When::After(delay) => self.set_timer(id, delay),
        }
        replaced
    }

    /// Ends all the waits of a coroutine, or that of a call.
    pub fn end_wait(&mut self, id: WorkId) {
        self.frame_waits.retain(|wait| wait.id != id);
        self.deadlines.alarms.retain(|alarm| alarm.id != id);
        self.phases.waiters.retain(|waiter| waiter.id != id);
    }

    /// Call it after a pause or an inheritance has changed.
    pub fn apply_pauses(&mut self) {
        let Self { works, scopes, line, .. } = self;
        line.hold(|id| works[id].is_coroutine && scopes.is_paused(works[id].scope));
        self.release_next_frame_calls();
        self.hold_deadlines();
    }

    /// False if it is lined up already.
    fn line_up(&mut self, id: WorkId, cause: Cause) -> bool {
        let (work, is_first) = (&self.works[id], !self.line.contains(id));
        if is_first && work.is_pending() {
            let is_held = work.is_coroutine && self.scopes.is_paused(work.scope);
            self.line.push(id, cause, work.started, is_held);
        }
        is_first
    }

    /// False if it was woken already.
    pub fn wake(&mut self, id: WorkId) -> bool {
        self.line_up(id, Cause::Waker)
    }

    /// Gives the victims and their descendants.
    pub fn cancel(&mut self, victims: &[WorkId]) -> Vec<WorkId> {
        let live = victims.iter().filter(|&&id| self.works[id].is_pending());
        let descendants = Vec::from_iter(live.flat_map(|&id| self.live_descendants(id)));
        if descendants.iter().any(|id| !victims.contains(id)) {
            self.saw("a child that is cancelled with its parent");
        }
        let all = [victims, &descendants].concat();
        self.doom(&all);
        all
    }

    pub fn doom(&mut self, victims: &[WorkId]) {
        for &id in victims {
            let work = &mut self.works[id];
            work.doomed = true;
            work.doomed_while_running |= work.state == State::Running;
            match (work.role, work.state) {
                // Its handler is dropped once it has returned.
                (Role::Connection { is_handling: true, .. }, State::Waiting) => {
                    (work.state, work.returned) = (State::Running, true);
                }
                (Role::Emitted { .. }, State::Waiting) => {
                    self.cancelled_values += 1;
                    self.end_drop(id);
                }
                _ => {}
            }
        }
        self.line.remove(victims);
        victims.iter().for_each(|&id| self.end_wait(id));
    }

    /// That ends its pause, for the waits that outlive it.
    pub fn close(&mut self, top: ScopeId) {
        self.scopes.close(top);
        self.apply_pauses();
    }

    /// The scope of a `close_soon` has been closed, by a flush or otherwise.
    pub fn close_now(&mut self) {
        let Some(top) = self.closing_soon.take().filter(|&top| !self.scopes[top].closed) else {
            return;
        };
        let on_stack = self.select(|work| matches!(work.state, State::Running | State::Dropping));
        assert_eq!(on_stack, [], "a scope was closed in the middle of other work");
        self.close(top);
        let victims =
            self.select(|work| self.scopes.is_within(work.scope, top) && work.is_pending());
        victims.iter().for_each(|&id| self.works[id].drops_quietly = true);
        self.doom(&victims);
        self.saw("a scope that a flush closes");
    }

    /// Whether a cancel has marked work that it has yet to drop. That work may or may not show.
    pub fn is_cancelling(&self) -> bool {
        let is_marked =
            |work: &Work| work.doomed && (work.state == State::Waiting || work.is_connection());
        self.cancelled_values > 0 || !self.select(is_marked).is_empty()
    }

    /// Cancelling is eager, except for a coroutine that is being polled.
    pub fn check_gone(&self, victims: &[WorkId]) {
        for &id in victims {
            let work = &self.works[id];
            let is_on_stack = work.state == State::Running || work.may_be_ending;
            assert!(work.state == State::Dropped || is_on_stack, "left over: {work:?}");
        }
    }

    /// Whether a flush would have anything to do.
    pub fn has_work(&self) -> bool {
        self.line.count_ready() > 0 || self.due_work().count() > 0 || self.failures.any_pending()
    }

    pub fn check_has_work(&self, given: bool) {
        assert!(given == self.has_work() || (given && self.is_vague()), "has work: {given}");
    }

    pub fn begin_flush(&mut self, reach: Reach) {
        if reach == Reach::OneRound {
            self.place_deadlines();
        }
        // What a panic has left of a batch is among the work that a phase's waiters pass.
        self.last_batch.take_if(|_| reach == Reach::Waiters);
        self.line.excuse_all();
        self.failures.begin_flush();
        self.flush = Flush::new(reach);
        self.is_flush_vague = self.is_vague();
    }

    /// Says whether it is the flush that runs it.
    pub fn run(&mut self, id: WorkId) -> bool {
        let work = &self.works[id];
        assert!(work.state == State::Waiting && !work.doomed, "must not run: {work:?}");
        assert!(!work.is_coroutine || self.cleanups.waiting.is_empty(), "it ran before a clean-up");
        let is_by_flush = self.starting.last() != Some(&id);
        if is_by_flush {
            self.take_turn(id);
        } else {
            assert!(self.may_start(id), "it must be left to the flush: {work:?}");
            self.line.remove(&[id]);
            self.saw("a start_now");
        }
        let work = &mut self.works[id];
        (work.state, work.started) = (State::Running, true);
        if self.is_profiling {
            let (runs, by_flush) = self.profile.entry(work.name.clone()).or_default();
            (*runs, *by_flush) = (*runs + 1, *by_flush + usize::from(is_by_flush));
        }
        self.after_each.note_run(id);
        self.saw("a call or resume");
        is_by_flush
    }

    fn take_turn(&mut self, id: WorkId) {
        self.failures.check_that_work_may_run();
        assert_eq!(self.closing_soon, None, "work ran before a scope was closed");
        assert_eq!(self.after_each.unfollowed, [], "work ran before the hook");
        let is_cleanup = self.works[id].role == Role::Cleanup;
        while !is_cleanup && self.go_on() {}
        if !self.works[id].is_coroutine {
            self.end_wait(id);
        }
        self.last_batch = self.works[id].batch;
        self.flush.count(self.line.take(id), is_cleanup);
    }

    /// Whether `start_now` must start it, once no clean-up waits.
    pub fn may_start(&self, id: WorkId) -> bool {
        let work = &self.works[id];
        let is_closing = self.closing_soon.is_some_and(|it| self.scopes.is_within(work.scope, it));
        work.is_coroutine && !work.started && self.line.is_ready(id) && !is_closing
    }

    /// The flush has found nothing more to run. Some deadlines may have had turns that did not show.
    pub fn run_dry(&mut self) {
        while self.go_on() {}
    }

    pub fn end_drop(&mut self, id: WorkId) {
        self.leave_family(id);
        if let (Role::Emitted { connection, .. }, State::Dropping) =
            (self.works[id].role, self.works[id].state)
        {
            self.set_handling(connection, false);
        }
        self.works[id].state = State::Dropped;
        self.alive.retain(|&other| other != id);
    }

    pub fn begin_drop(&mut self, id: WorkId) {
        self.check_order_of_drops(id);
        self.note_ending_ancestors(id);
        let has_ended = self.has_ended(id);
        let work = &mut self.works[id];
        let allowed = match work.state {
            State::Offered => true,
            State::Waiting => work.doomed || has_ended,
            State::Running => work.returned || work.panicked,
            State::Dropping | State::Dropped => false,
        };
        assert!(allowed, "must not be dropped: {work:?}");
        work.state = State::Dropping;
        self.doom(&[id]);
    }
}
