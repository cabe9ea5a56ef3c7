//! Finds and stops coroutines by name.

use std::iter;
use std::rc::Rc;

use super::job::Job;
use super::jobs::Jobs;
use super::{Engine, ScopeState};
use crate::Key;
use crate::tables::Id;

/// How often `restart` sweeps up coroutines that its victims' destructors spawn under the same
/// name. One that respawns without end must not freeze the game.
const RESTART_SWEEPS: usize = 8;

impl<C: ?Sized> Engine<C> {
    /// Visits the coroutines called `name` in `top` and its descendants.
    fn each_named(&self, top: &ScopeState, name: &Key, mut visit: impl FnMut(u32, &Job<C>)) {
        if top.is_gone() {
            return;
        }
        let (jobs, scopes) = (self.jobs.borrow(), self.scopes.borrow());
        let hash = jobs.hash(name, true);
        let namesakes = || jobs.by_name.candidates(hash).iter(&jobs.all);
        // Either the scopes or the namesakes may be many, so search through whichever are fewer.
        let mut rest = namesakes();
        if scopes.subtree(top.index).all(|_| rest.next().is_some()) {
            let found =
                scopes.subtree(top.index).flat_map(|scope| jobs.with_key(scope.index, name, hash));
            found.for_each(|(index, job)| visit(index, job));
        } else {
            for (index, job) in namesakes().map(|index| (index, &jobs.all[index])) {
                if job.key.as_ref() == Some(name) && scopes.is_within(job.scope.index, top.index) {
                    visit(index, job);
                }
            }
        }
    }

    pub(crate) fn count_named(&self, top: &ScopeState, name: &Key) -> usize {
        let mut count = 0;
        self.each_named(top, name, |_, job| count += usize::from(!job.is_doomed()));
        count
    }

    pub(crate) fn stop_named(&self, top: &ScopeState, name: &Key) -> usize {
        let mut victims = Vec::new();
        self.each_named(top, name, |index, job| victims.push(job.id(index)));
        // Oldest first, so that the order does not depend on how they were found.
        victims.sort_unstable();
        let count = self.cancel_jobs(&victims);
        self.tracer.cancelled(&top.name, iter::repeat_n(name, count));
        count
    }

    /// Stops the other coroutines that share `survivor`'s scope and name.
    pub(crate) fn stop_namesakes(&self, survivor: Id) {
        for _ in 0..RESTART_SWEEPS {
            let Some((scope, name, victims)) = self.jobs.borrow().namesakes_of(survivor) else {
                return;
            };
            let count = self.cancel_jobs(&victims);
            self.tracer.cancelled(&scope.name, iter::repeat_n(&name, count));
        }
    }
}

impl<C: ?Sized> Jobs<C> {
    /// `None` if there are none, or if `id` was itself replaced meanwhile.
    fn namesakes_of(&self, id: Id) -> Option<(Rc<ScopeState>, Key, Vec<Id>)> {
        let job = self.get(id).filter(|job| !job.is_doomed())?;
        let name = job.key.as_ref()?;
        let others: Vec<_> = self
            .with_key(job.scope.index, name, job.key_hash)
            .filter(|&(index, other)| index != id.index && !other.awaits_its_drop())
            .map(|(index, other)| other.id(index))
            .collect();
        (!others.is_empty()).then(|| (job.scope.clone(), name.clone(), others))
    }
}
