//! A plain, safe model of the promises. It is told of every event, and checks that it is allowed.

mod cleanups;
mod failures;
mod line;
mod phases;
mod scopes;
mod signals;
mod waits;
mod work;

use std::collections::BTreeMap;

use cleanups::Cleanups;
use failures::Failures;
use line::{Cause, Line};
pub use phases::PHASES;
use phases::Phases;
pub use scopes::Scope;
use scopes::Scopes;
use waits::{DueSleep, Wait};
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
    waits: Vec<Wait>,
    /// In the order that they fell due.
    due_sleeps: Vec<DueSleep>,
    pub cleanups: Cleanups,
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
    /// The runs that the next profile must show, by `Work::name`.
    pub profile: BTreeMap<Option<String>, usize>,
    /// What the current flush has run of the work that waited at its start, and of later work.
    pub ran_early: usize,
    pub ran_late: usize,
    /// How many of the later were clean-ups. One that early work must wait for is not held back.
    pub ran_late_cleanups: usize,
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
        self.doom(&replaced);
        self.works[id].state = State::Waiting;
        match work.when {
            When::Now if work.is_connection() => self.is_flush_vague = true,
            When::Now => _ = self.line_up(id, Cause::Push),
            When::NextFrame => self.begin_wait(id, work.scope, None),
            When::At(deadline) => self.begin_wait(id, work.scope, Some(deadline)),
        }
        replaced
    }

    /// As if the timer had been pushed now.
    pub fn set_time_left(&mut self, id: WorkId, left: Nanos) {
        let scope = self.works[id].scope;
        let deadline = self.scopes[scope].now + left;
        self.works[id].when = When::At(deadline);
        self.line.remove(&[id]);
        self.end_wait(id);
        self.begin_wait(id, scope, Some(deadline));
        self.saw("a moved timer");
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
        self.phases.waiters.retain(|waiter| !victims.contains(&waiter.id));
        self.waits.retain(|wait| !self.works[wait.id].doomed);
    }

    /// The scope of a `close_soon` has been closed, by a flush or otherwise.
    pub fn close_now(&mut self) {
        let Some(top) = self.closing_soon.take().filter(|&top| !self.scopes[top].closed) else {
            return;
        };
        let on_stack = self.select(|work| matches!(work.state, State::Running | State::Dropping));
        assert_eq!(on_stack, [], "a scope was closed in the middle of other work");
        self.scopes.close(top);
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
            assert!(matches!(work.state, State::Dropped | State::Running), "left over: {work:?}");
        }
    }

    /// Whether a flush would have anything to do.
    pub fn has_work(&self) -> bool {
        self.line.count_ready() > 0 || self.failures.any_pending()
    }

    pub fn check_has_work(&self, given: bool) {
        assert!(given == self.has_work() || (given && self.is_vague()), "has work: {given}");
    }

    pub fn begin_flush(&mut self) {
        self.line.begin_flush();
        self.failures.begin_flush();
        (self.ran_early, self.ran_late, self.ran_late_cleanups) = (0, 0, 0);
        self.is_flush_vague = self.is_vague();
    }

    pub fn run(&mut self, id: WorkId) {
        self.failures.check_that_work_may_run();
        assert_eq!(self.closing_soon, None, "work ran before a scope was closed");
        let work = &mut self.works[id];
        assert!(work.state == State::Waiting && !work.doomed, "must not run: {work:?}");
        assert!(!work.is_coroutine || self.cleanups.waiting.is_empty(), "it ran before a clean-up");
        self.last_batch = work.batch;
        (work.state, work.started) = (State::Running, true);
        let is_early = self.line.take(id);
        *if is_early { &mut self.ran_early } else { &mut self.ran_late } += 1;
        self.ran_late_cleanups += usize::from(!is_early && work.role == Role::Cleanup);
        if self.is_profiling {
            *self.profile.entry(work.name.clone()).or_default() += 1;
        }
        self.saw("a call or resume");
    }

    pub fn end_drop(&mut self, id: WorkId) {
        if let (Role::Emitted { connection, .. }, State::Dropping) =
            (self.works[id].role, self.works[id].state)
        {
            self.set_handling(connection, false);
        }
        self.works[id].state = State::Dropped;
        self.alive.retain(|&other| other != id);
    }

    pub fn begin_drop(&mut self, id: WorkId) {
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
