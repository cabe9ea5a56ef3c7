//! The failures that the queue has yet to deliver.

use super::{Model, State, Work, WorkId};

#[derive(Default)]
pub struct Failures {
    pub has_handler: bool,
    /// Work whose panic the handler must get before more work runs. If the handler panics on an
    /// earlier failure, this one waits for the next flush.
    pub panicked: Vec<WorkId>,
    /// Reported errors, and whether the current flush must deliver each.
    errors: Vec<(WorkId, bool)>,
    /// Whether the flush, or the innermost call that runs work by hand, has a reason to unwind.
    pub unwinds: bool,
}

impl Failures {
    pub fn any_pending(&self) -> bool {
        !self.panicked.is_empty() || !self.errors.is_empty()
    }

    pub fn begin_flush(&mut self) {
        self.errors.iter_mut().for_each(|(_, is_due)| *is_due = true);
    }

    pub fn check_that_work_may_run(&self) {
        assert!(self.panicked.is_empty() && !self.unwinds, "work ran before a panic was delivered");
    }

    pub fn note_panic(&mut self, id: WorkId) {
        if self.has_handler { self.panicked.push(id) } else { self.unwinds = true }
    }

    pub fn handler_panics(&mut self) {
        self.unwinds = true;
    }

    /// `error` is the work whose reported error the flush unwound with.
    pub fn end_flush(&mut self, unwound: bool, error: Option<WorkId>) {
        if let Some(id) = error {
            assert!(!self.has_handler, "an error went past the handler");
            self.take_error(id);
        }
        assert!(unwound || self.panicked.is_empty(), "the handler missed a panic");
        assert_eq!(unwound && error.is_none(), std::mem::take(&mut self.unwinds));
        assert!(unwound || self.errors.iter().all(|&(_, is_due)| !is_due), "an error is late");
    }

    fn take_error(&mut self, id: WorkId) {
        let place = self.errors.iter().position(|&(other, _)| other == id);
        self.errors.remove(place.expect("no such error is pending"));
    }
}

impl Model {
    /// Notes a panic of running work, or of dropping work that ended in the flush.
    pub fn panic(&mut self, id: WorkId) {
        self.works[id].panicked = true;
        self.failures.note_panic(id);
    }

    pub fn return_error(&mut self, id: WorkId, passes_on_a_cancel: bool) {
        let work = &mut self.works[id];
        (work.returned_error, work.is_excused) = (true, work.doomed || passes_on_a_cancel);
        if work.is_excused {
            self.saw(if passes_on_a_cancel {
                "a cancel that is passed on"
            } else {
                "a victim's error"
            });
        } else if work.reports_error {
            self.failures.errors.push((id, true));
        }
    }

    pub fn report_error(&mut self, id: WorkId) {
        let work = &mut self.works[id];
        work.reports_error = true;
        if work.returned_error && !work.is_excused {
            self.failures.errors.push((id, work.state != State::Dropped));
        }
    }

    /// Nobody can take its error any more.
    pub fn drop_task(&mut self, id: WorkId) {
        self.works[id].awaited_by = None;
        if !self.works[id].reports_error {
            self.report_error(id);
            self.works[id].returned_error.then(|| self.saw("an error that is dropped unread"));
        }
    }

    /// Checks that the handler may get this failure now.
    pub fn handle(&mut self, id: WorkId, is_panic: bool) {
        // If it was the hook that panicked, the coroutine goes on.
        let Work { state, panicked, .. } = self.works[id];
        assert!(state == State::Dropped || (is_panic && !panicked));
        assert_eq!(self.after_each.unfollowed, [], "the handler ran before the hook");
        if is_panic {
            let place = self.failures.panicked.iter().position(|&other| other == id);
            self.failures.panicked.remove(place.expect("no such panic is pending"));
        } else {
            self.failures.take_error(id);
        }
    }
}
