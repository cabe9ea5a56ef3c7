//! The tree of scopes. The queue itself is its root.

use std::cell::{Cell, RefCell};
use std::collections::LinkedList;
use std::iter;
use std::rc::{Rc, Weak};

use super::state::{Life, Pace, ScopeState};
use crate::collections::{Arena, Container, InScope, List, Shrink, Spares};
use crate::coroutines::{QueueClock, ScopeTree};
use crate::raw::{Owner, Shared};
use crate::scopes::TaskHost;
use crate::values::{Key, MoveError};

/// How many blocks of ended scopes are kept. They do not count toward the limit.
const MOST_SPARES: usize = 64;

pub(crate) struct Scopes {
    root: Shared<ScopeState>,
    /// Empty until a scope is added, which keeps a new queue small.
    by_owner: RefCell<Arena<Shared<ScopeState>>>,
    /// The last `top` that `is_within` was asked about, and a number that changes with it.
    question: Cell<(Owner, u64)>,
    /// Changes whenever the sums of clean-ups that scopes remember go stale.
    pub(super) cleanup_edition: Cell<u64>,
    spares: Spares<ScopeState>,
}

impl Scopes {
    pub(crate) fn new(clock: Rc<QueueClock>, host: Weak<dyn TaskHost>) -> Self {
        let (by_owner, spares) = Default::default();
        Self {
            root: ScopeState::new(host, clock),
            by_owner,
            question: Cell::new((Owner::ROOT, 0)),
            cleanup_edition: Cell::new(0),
            spares,
        }
    }

    #[inline(always)]
    pub(crate) fn root(&self) -> &Shared<ScopeState> {
        &self.root
    }

    /// `owner` is in the tree.
    #[inline(always)]
    pub(crate) fn get(&self, owner: Owner) -> Shared<ScopeState> {
        if owner == Owner::ROOT {
            self.root.clone()
        } else {
            self.by_owner.borrow()[owner.0].clone()
        }
    }

    pub(crate) fn try_get(&self, owner: Owner) -> Option<Shared<ScopeState>> {
        if owner == Owner::ROOT {
            Some(self.root.clone())
        } else {
            self.by_owner.borrow().get(owner.0).cloned()
        }
    }

    /// Whether a scope other than the root has this index.
    pub(crate) fn has_child(&self, owner: Owner) -> bool {
        owner != Owner::ROOT && self.try_get(owner).is_some()
    }

    /// Parents first.
    pub(crate) fn all(&self) -> impl Iterator<Item = Shared<ScopeState>> {
        self.subtree(&self.root)
    }

    /// Comes before anything is added to `scope`. False if that is closed.
    #[inline(always)]
    pub(crate) fn open(&self, scope: &ScopeState) -> bool {
        #[cold]
        #[inline(never)]
        fn reopen(scopes: &Scopes, scope: &ScopeState) -> bool {
            if !scope.is_closed() {
                let cleared = scopes.lineage(scope.owner).take_while(|it| !it.takes_work());
                cleared.for_each(|it| it.life.set(Life::Open));
            }
            scope.takes_work()
        }
        scope.takes_work() || reopen(self, scope)
    }

    /// A child of a closed scope is gone from the start.
    #[inline(always)]
    pub(crate) fn add(&self, parent: &ScopeState, name: &Key) -> Shared<ScopeState> {
        let new = || ScopeState::new(parent.host.clone(), parent.time.queue_clock().clone());
        let (mut scope, is_open) = (self.spares.pop().unwrap_or_else(new), self.open(parent));
        let mut by_owner = self.by_owner.borrow_mut();
        if is_open && by_owner.is_empty() {
            by_owner.insert(self.root.clone());
        }
        let owner = if is_open { Owner(by_owner.next_index()) } else { Owner::NOBODY };
        scope.get_mut().expect("a spare block is not shared").init(owner, name, parent);
        if is_open {
            by_owner.insert(scope.clone());
            parent.children.push(&scope);
        }
        scope
    }

    /// Keeps the block of a scope that has ended, if nothing else points to it. A queue that has
    /// been shrunk since its last scope closed stays small.
    #[inline(always)]
    pub(crate) fn recycle(&self, mut scope: Shared<ScopeState>) {
        if self.spares.len() < MOST_SPARES
            && !self.by_owner.borrow().is_empty()
            && scope.get_mut().is_some_and(ScopeState::make_spare)
        {
            self.spares.push(scope);
        }
    }

    /// Takes a spent scope out of the tree, and gives its parent.
    #[inline(always)]
    pub(crate) fn remove(&self, scope: &ScopeState) -> Shared<ScopeState> {
        let parent = self.get(scope.parent.get());
        parent.children.remove(scope);
        self.by_owner.borrow_mut().remove(scope.owner.0).drop_extra();
        scope.life.set(Life::Gone);
        parent
    }

    /// Changes only the tree, and nothing if it gives an error. Gives the old parent.
    pub(crate) fn set_parent(
        &self,
        scope: &Shared<ScopeState>,
        parent: &ScopeState,
    ) -> Result<Owner, MoveError> {
        if scope.is_closed() || !self.open(parent) {
            return Err(MoveError::Closed);
        }
        // A leaf needs no walk, so a chain is built from the top in linear time.
        let is_leaf = scope.children.is_empty();
        if parent.owner == scope.owner
            || !is_leaf && self.lineage(parent.owner).any(|it| it.is(scope))
        {
            return Err(MoveError::Cycle);
        }
        let old_parent = scope.parent.replace(parent.owner);
        self.get(old_parent).children.remove(scope);
        parent.children.push(scope);
        Ok(old_parent)
    }

    /// `owner` and its ancestors, up to the root.
    pub(crate) fn lineage(&self, owner: Owner) -> impl Iterator<Item = Shared<ScopeState>> {
        iter::successors(Some(self.get(owner)), |scope| {
            (scope.owner != Owner::ROOT).then(|| self.get(scope.parent.get()))
        })
    }

    /// `top` and all below it, parents first.
    pub(crate) fn subtree(
        &self,
        top: &Shared<ScopeState>,
    ) -> impl Iterator<Item = Shared<ScopeState>> + use<'_> {
        self.walk(top, |_| true)
    }

    /// Like `subtree`, but leaves out each descendant that is not `wanted`, and all below that. It
    /// takes no stack and no memory.
    pub(crate) fn walk<F: Fn(&ScopeState) -> bool>(
        &self,
        top: &Shared<ScopeState>,
        wanted: F,
    ) -> impl Iterator<Item = Shared<ScopeState>> + use<'_, F> {
        let top_owner = top.owner;
        iter::successors(Some(top.clone()), move |scope| {
            let after = |scope: &Shared<_>| List::<ScopeState, InScope>::after(scope);
            let wanted_from = |first| iter::successors(first, after).find(|it| wanted(it));
            wanted_from(scope.children.first()).or_else(|| {
                let mut scope = scope.clone();
                while scope.owner != top_owner {
                    if let Some(sibling) = wanted_from(after(&scope)) {
                        return Some(sibling);
                    }
                    scope = self.get(scope.parent.get());
                }
                None
            })
        })
    }

    /// The descendants of `top` that are not lingering, parents first. Also says whether any is.
    #[inline]
    pub(crate) fn below(&self, top: &Shared<ScopeState>) -> (LinkedList<Shared<ScopeState>>, bool) {
        if top.children.is_empty() {
            return (LinkedList::new(), false);
        }
        let any_lingers = Cell::new(false);
        let is_wanted = |scope: &ScopeState| {
            any_lingers.set(any_lingers.get() | scope.is_lingering());
            !scope.is_lingering()
        };
        (self.walk(top, is_wanted).skip(1).collect(), any_lingers.get())
    }

    /// Sets a scope's clock by its own settings and by its parent's clock. A closed scope's time
    /// follows `advance`, so that a wait which escaped it still ends.
    pub(crate) fn update_pace(&self, scope: &ScopeState) {
        let Pace { mut is_paused, mut scale, inherits } = scope.pace.get();
        if scope.is_closed() {
            (is_paused, scale) = (false, 1.0);
        } else if inherits && scope.owner != Owner::ROOT {
            let parent = self.get(scope.parent.get());
            is_paused |= parent.time.is_paused();
            scale = (scale * parent.total_scale.get()).min(f64::MAX);
        }
        scope.total_scale.set(scale);
        scope.time.set_pace(is_paused, scale);
    }

    /// Gives the index from which on only a few are in use.
    pub(crate) fn shrink(&self) -> usize {
        self.spares.free(usize::MAX);
        if self.root.children.is_empty() {
            self.by_owner.take();
        }
        self.by_owner.borrow_mut().shrink(Shrink::Fully);
        self.by_owner.borrow().dense_len()
    }
}

impl ScopeTree for Scopes {
    fn downwards(&self, top: Owner) -> impl Iterator<Item = Owner> {
        self.subtree(&self.get(top)).map(|scope| scope.owner)
    }

    fn upwards(&self, owner: Owner) -> impl Iterator<Item = Owner> {
        self.lineage(owner).map(|scope| scope.owner)
    }

    /// The scopes on the way keep the answer until `top` differs or they are told to forget, so asking about
    /// each scope of a deep tree is linear.
    fn is_within(&self, owner: Owner, top: Owner) -> bool {
        if top == Owner::ROOT || owner == top {
            return true;
        }
        let (last_top, last_number) = self.question.get();
        let number = last_number + u64::from(top != last_top);
        self.question.set((top, number));
        let is_unknown = |it: &Shared<ScopeState>| it.owner != top && it.answer.get().0 != number;
        let known = self.lineage(owner).find(|it| !is_unknown(it));
        let is_within = known.is_some_and(|it| it.owner == top || it.answer.get().1);
        self.lineage(owner)
            .take_while(is_unknown)
            .for_each(|it| it.answer.set((number, is_within)));
        is_within
    }

    fn forget_answers(&self) {
        self.question.set((Owner::ROOT, self.question.get().1));
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::scopes::no_host;

    #[test]
    fn the_tree_agrees_with_a_list_of_parents() {
        let mut random = fastrand::Rng::with_seed(1);
        let scopes = Scopes::new(Rc::new(QueueClock::new()), no_host());
        let (mut all, mut parents) = (vec![scopes.root().clone()], vec![0]);
        for new in 1..200_usize {
            let parent = if random.u8(..8) == 0 { random.usize(..new) } else { new - 1 };
            all.push(scopes.add(&all[parent], &Key::EMPTY));
            parents.push(parent);
        }
        for _ in 0..50 {
            let (moved, parent) = (random.usize(1..200), random.usize(..200));
            let is_cycle = scopes.is_within(all[parent].owner, all[moved].owner);
            assert_eq!(scopes.set_parent(&all[moved], &all[parent]).is_err(), is_cycle);
            scopes.forget_answers();
            if !is_cycle {
                parents[moved] = parent;
            }
        }
        for (top, top_scope) in all.iter().enumerate() {
            let path = |from| iter::successors(Some(from), |&at| (at > 0).then(|| parents[at]));
            let below = Vec::from_iter((0..all.len()).filter(|&at| path(at).any(|at| at == top)));
            let within =
                (0..all.len()).filter(|&at| scopes.is_within(all[at].owner, top_scope.owner));
            assert!(within.eq(below.iter().copied()));
            let mut walked =
                Vec::from_iter(scopes.subtree(top_scope).map(|it| it.owner.0 as usize));
            walked.sort_unstable();
            assert_eq!(walked, below);
        }
        scopes.below(&all[0]).0.iter().rev().for_each(|scope| drop(scopes.remove(scope)));
        assert_eq!(scopes.all().count(), 1);
    }
}
