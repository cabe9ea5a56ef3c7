//! Ends work that has run, and deals with its panic.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::thread;

use crate::base::FirstPanic;
use crate::coroutines::{BoxedBody, Coroutine, Note, Timer};
use crate::engine::state::Engine;
use crate::engine::task::report_errors;
use crate::raw::{Name, Origin, Owner, Shared};
use crate::ready::Identity;
use crate::values::{Failure, WaitError, WorkLabel};

impl<C: ?Sized> Engine<C> {
    /// Drops a coroutine that has returned or panicked, or that was cancelled while it ran.
    #[inline(never)]
    pub(super) fn finish(
        &self,
        coroutine: Shared<Coroutine>,
        output: thread::Result<Option<BoxedBody>>,
    ) {
        let (scope, mut panic) = (self.scopes.get(coroutine.owner()), FirstPanic::default());
        let was_cancelled = !coroutine.is_live();
        if was_cancelled {
            coroutine.notes.add(Note::IsExcused);
        }
        let body = self.take_body(&coroutine, &scope);
        let has_panicked = output.is_err();
        self.while_dropping(&scope, || {
            let label = || Identity::of_coroutine(&coroutine).label(&scope.name);
            let mut note = |outcome: thread::Result<()>| {
                outcome.map_err(|it| self.fail(it, label, &mut panic)).is_err()
            };
            let has_children = coroutine.has_children();
            let ends_children = has_children && (was_cancelled || !has_succeeded(&output));
            let (mut result, unwanted) = match output {
                Ok(None) => (Err(WaitError::Cancelled), None),
                Ok(Some(output)) => {
                    let notes = &coroutine.notes;
                    notes.add(Note::HasReturned);
                    if notes.has(Note::Reports) || !notes.has(Note::HasTask) {
                        note(panic::catch_unwind(AssertUnwindSafe(|| {
                            report_errors(&coroutine, &output, &scope, |it| {
                                self.agenda.push_failure(it)
                            });
                        })));
                    }
                    (Ok(()), coroutine.keep_output(output))
                }
                Err(payload) => {
                    note(Err(payload));
                    (Err(WaitError::Panicked), None)
                }
            };
            if ends_children {
                note(self.end_children(&coroutine));
            }
            if note(panic::catch_unwind(AssertUnwindSafe(|| drop(body))))
                && self.catches_panics.get()
            {
                result = result.or(Err(WaitError::Panicked));
            }
            // A task that it returns is not one that it drops.
            if has_children {
                self.families.let_children_go(&coroutine);
            }
            note(panic::catch_unwind(AssertUnwindSafe(|| drop(unwanted))));
            self.end_coroutine(coroutine, result, &mut panic);
        });
        if has_panicked { panic.resume_always() } else { panic.resume() }
    }

    #[inline(never)]
    pub(super) fn after_call(
        &self,
        outcome: thread::Result<()>,
        (name, origin): (fn() -> &'static str, Origin),
        owner: Owner,
        timer: Option<Shared<Timer>>,
    ) {
        // It is still marked as running, which has kept its scope in the tree.
        let (scope, mut panic) = (self.scopes.get(owner), FirstPanic::default());
        let result = outcome.map_err(|payload| {
            let identity = Identity::call(Name::Type(name), origin, owner);
            self.fail(payload, || identity.label(&scope.name), &mut panic);
            WaitError::Panicked
        });
        if let Some(timer) = timer {
            self.end_timer(timer, result, &mut panic);
        }
        panic.resume_always();
    }

    /// Keeps the panic of a piece of work for the handler, or else in `panic`.
    #[cold]
    pub(in crate::engine) fn fail(
        &self,
        payload: Box<dyn Any + Send>,
        work: impl FnOnce() -> WorkLabel,
        panic: &mut FirstPanic,
    ) {
        if self.catches_panics.get() {
            let mut failure = Failure::of_panic(work(), payload);
            if self.starts.is_nested() {
                let_go_of_payload(&mut failure);
            }
            self.agenda.push_failure(failure);
        } else {
            panic.keep(payload);
        }
    }

    /// Gives the number of calls that the run began.
    #[cold]
    pub(super) fn fail_in_lane(&self, payload: Box<dyn Any + Send>) -> usize {
        // Without a note it was no call that panicked, but a waker or a cancelled call's destructor.
        let Some(call) = self.lane.take_panicked() else { panic::resume_unwind(payload) };
        let owner = self.lane.running.get().unwrap_or(Owner::ROOT);
        let identity = Identity::call(call.name, call.origin, owner);
        self.agenda
            .push_failure(Failure::of_panic(identity.label(&self.scopes.get(owner).name), payload));
        self.lane.running.clear();
        call.calls
    }
}

#[inline(never)]
fn has_succeeded(output: &thread::Result<Option<BoxedBody>>) -> bool {
    let Ok(Some(output)) = output else { return false };
    let mut has_error = false;
    output.each_error(&mut |_, _| has_error = true);
    !has_error
}

/// For work that a caller has run, who may unload the payload's code before a flush delivers the failure.
pub(super) fn let_go_of_payload(failure: &mut Failure) {
    let payload = failure.replace_payload_with_message();
    FirstPanic::ignore(|| drop(payload));
}
