//! The tree of scopes. The queue itself is its root.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::LinkedList;
use std::iter;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use crate::collections::{Arena, Container, InScope, Link, Linked, List, Shrink};
use crate::coroutines::{Coroutine, QueueClock, ScopeTime};
use crate::inbox::ScopeAccess;
use crate::raw::{Owner, Shared, prefetch};
use crate::scopes::TaskHost;
use crate::slots::Slot;
use crate::values::{Key, MoveError};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Life {
    Open,
    /// It is open, but this thread has added nothing to it or below it since a `clear`.
    Cleared,
    /// It is closed, but its sleeps still hold their wakers, so it stays in the tree.
    Closing,
    /// It stays in the tree while any of its work is still running, so that a cancel can tell.
    Closed,
    /// Out of the tree. Its index may belong to another scope.
    Gone,
}

/// What a scope's owner has set.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pace {
    pub(crate) is_paused: bool,
    pub(crate) scale: f64,
    pub(crate) inherits: bool,
}

/// What a scope's handles share.
pub(crate) struct ScopeState {
    pub(crate) owner: Owner,
    life: Cell<Life>,
    pub(crate) name: Key,
    /// This also lists its timers and sleeps.
    pub(crate) time: Rc<ScopeTime>,
    /// Leads its tasks to the queue.
    pub(crate) host: Weak<dyn TaskHost>,
    pub(crate) pace: Cell<Pace>,
    /// Its own scale times those that it inherits.
    total_scale: Cell<f64>,
    /// Both are oldest first.
    pub(crate) coroutines: List<Coroutine, InScope>,
    pub(crate) slots: List<Slot, InScope>,
    /// How many of its clean-ups wait.
    pub(crate) cleanups: Cell<usize>,
    /// How many destructors of its work are on the stack.
    dropping: Cell<usize>,
    /// Whether a cancel has marked its work, and has yet to begin dropping that.
    pub(crate) awaits_drop: Cell<bool>,
    /// How much the queue had received from other threads when it was cleared.
    received: Cell<u64>,
    access: OnceCell<Arc<ScopeAccess>>,
    /// Whether it is closed to other threads. If so, its descendants are too.
    is_sealed: Cell<bool>,
    children: List<Self, InScope>,
    siblings: Link<Self>,
    /// The root is its own parent.
    parent: Cell<Owner>,
    /// What `is_within` last found for it, and the number of that question.
    answer: Cell<(u64, bool)>,
}

impl ScopeState {
    fn new(
        name: Key,
        host: Weak<dyn TaskHost>,
        time: ScopeTime,
        total_scale: f64,
        parent: Owner,
    ) -> Shared<Self> {
        Shared::new(Self {
            owner: time.owner,
            life: Cell::new(if time.owner == Owner::NOBODY { Life::Gone } else { Life::Open }),
            name,
            host,
            time: Rc::new(time),
            pace: Cell::new(Pace { is_paused: false, scale: 1.0, inherits: true }),
            total_scale: Cell::new(total_scale),
            coroutines: List::default(),
            slots: List::default(),
            cleanups: Cell::new(0),
            dropping: Cell::new(0),
            awaits_drop: Cell::new(false),
            received: Cell::new(0),
            access: OnceCell::new(),
            is_sealed: Cell::new(false),
            children: List::default(),
            siblings: Link::default(),
            parent: Cell::new(parent),
            answer: Cell::default(),
        })
    }

    #[inline(always)]
    pub(crate) fn is_closed(&self) -> bool {
        self.life.get() >= Life::Closing
    }

    /// Whether work may be added without a call to `Scopes::open`.
    #[inline(always)]
    pub(crate) fn takes_work(&self) -> bool {
        self.life.get() == Life::Open
    }

    /// Whether its close is over, and has left only work that is still running.
    #[inline(always)]
    pub(crate) fn is_lingering(&self) -> bool {
        self.life.get() == Life::Closed
    }

    /// Whether a cancel further out is dropping its work, or is about to.
    #[inline]
    pub(crate) fn is_being_cancelled(&self) -> bool {
        self.awaits_drop.get() || self.is_dropping()
    }

    /// Call it for a whole subtree, once all the work in that is marked.
    #[inline]
    pub(crate) fn note_cleared(&self, received: u64) {
        self.life.set(self.life.get().max(Life::Cleared));
        self.received.set(received);
    }

    /// Whether all the work in it and below it is known to be marked.
    pub(crate) fn is_all_marked(&self, received: u64) -> bool {
        self.is_closed() || self.life.get() == Life::Cleared && self.received.get() == received
    }

    #[inline(always)]
    pub(crate) fn is_gone(&self) -> bool {
        self.life.get() == Life::Gone
    }

    /// What other threads know of it.
    pub(crate) fn access(&self) -> Arc<ScopeAccess> {
        let owner = (self.owner != Owner::ROOT).then_some(self.owner);
        let is_closed = self.is_closed() || self.is_sealed();
        self.access.get_or_init(|| Arc::new(ScopeAccess::new(owner, is_closed))).clone()
    }

    pub(crate) fn is_sealed(&self) -> bool {
        self.is_sealed.get()
    }

    /// Refuses other threads' work. True if they may be pushing to it.
    pub(crate) fn seal(&self) -> bool {
        self.is_sealed.set(true);
        self.access.get().inspect(|access| access.close()).is_some()
    }

    /// Refuses new work. True if other threads may be pushing to it.
    #[inline]
    pub(crate) fn close(&self) -> bool {
        self.life.set(Life::Closing);
        self.access.get().inspect(|access| access.close()).is_some()
    }

    /// Lets it leave the tree. The caller wakes its sleeps next.
    pub(crate) fn finish_closing(&self) {
        if self.life.get() == Life::Closing {
            self.life.set(Life::Closed);
        }
    }

    #[inline]
    pub(crate) fn total_scale(&self) -> f64 {
        self.total_scale.get()
    }

    /// Whether it is neither paused nor scaled, by itself or through an ancestor.
    #[inline]
    pub(crate) fn has_plain_pace(&self) -> bool {
        !self.time.is_paused() && self.total_scale.get() == 1.0
    }

    #[inline]
    pub(crate) fn is_dropping(&self) -> bool {
        self.dropping.get() > 0
    }

    /// Runs destructors of its work, or other user code while the queue holds a part of that work
    /// on the stack. They must not unwind. It stays in the tree meanwhile, and counts as running.
    #[inline(always)]
    pub(crate) fn while_dropping<R>(&self, destructors: impl FnOnce() -> R) -> R {
        self.dropping.set(self.dropping.get() + 1);
        let result = destructors();
        self.dropping.set(self.dropping.get() - 1);
        result
    }

    /// Whether it is closed, and nothing outside the pages needs it any more.
    #[inline]
    pub(crate) fn is_spent(&self) -> bool {
        self.life.get() == Life::Closed
            && self.owner != Owner::ROOT
            && !self.is_dropping()
            && self.cleanups.get() == 0
            && self.children.is_empty()
            && self.coroutines.is_empty()
            && self.slots.is_empty()
            && self.time.timers.is_empty()
    }

    /// Starts loading what closing it will touch.
    #[inline(always)]
    pub(crate) fn prefetch_surroundings(&self) {
        prefetch(Rc::as_ptr(&self.time), 3);
        List::<_, InScope>::prefetch_neighbours(self, 4);
    }
}

impl Linked<InScope> for ScopeState {
    #[inline(always)]
    fn link(&self) -> &Link<Self> {
        &self.siblings
    }
}

pub(crate) struct Scopes {
    root: Shared<ScopeState>,
    /// Empty until a scope is added, which keeps a new queue small.
    by_owner: RefCell<Arena<Shared<ScopeState>>>,
    /// The last `top` that `is_within` was asked about, and a number that changes with it.
    question: Cell<(Owner, u64)>,
}

impl Scopes {
    pub(crate) fn new(clock: Rc<QueueClock>, host: Weak<dyn TaskHost>) -> Self {
        let time = ScopeTime::new(clock, Owner::ROOT);
        let root = ScopeState::new(Key::EMPTY, host, time, 1.0, Owner::ROOT);
        Self { root, by_owner: RefCell::default(), question: Cell::new((Owner::ROOT, 0)) }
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
    pub(crate) fn add(&self, parent: &ScopeState, name: Key) -> Shared<ScopeState> {
        let make = |owner| {
            ScopeState::new(
                name,
                parent.host.clone(),
                parent.time.new_child(owner),
                parent.total_scale.get(),
                parent.owner,
            )
        };
        if !self.open(parent) {
            return make(Owner::NOBODY);
        }
        let mut by_owner = self.by_owner.borrow_mut();
        if by_owner.is_empty() {
            by_owner.insert(self.root.clone());
        }
        let scope = make(Owner(by_owner.next_index()));
        scope.is_sealed.set(parent.is_sealed());
        let index = by_owner.insert(scope);
        parent.children.push(&by_owner[index]);
        by_owner[index].clone()
    }

    /// Takes a spent scope out of the tree, and gives its parent.
    pub(crate) fn remove(&self, scope: &ScopeState) -> Shared<ScopeState> {
        let parent = self.get(scope.parent.get());
        parent.children.remove(scope);
        self.by_owner.borrow_mut().remove(scope.owner.0);
        scope.life.set(Life::Gone);
        parent
    }

    /// Changes only the tree, and nothing if it gives an error.
    pub(crate) fn set_parent(
        &self,
        scope: &Shared<ScopeState>,
        parent: &ScopeState,
    ) -> Result<(), MoveError> {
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
        self.get(scope.parent.replace(parent.owner)).children.remove(scope);
        parent.children.push(scope);
        self.question.set((Owner::ROOT, self.question.get().1));
        Ok(())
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
    ) -> impl Iterator<Item = Shared<ScopeState>> {
        self.walk(top, |_| true)
    }

    /// Like `subtree`, but leaves out each descendant that is not `wanted`, and all below that. It
    /// takes no stack and no memory.
    pub(crate) fn walk(
        &self,
        top: &Shared<ScopeState>,
        wanted: impl Fn(&ScopeState) -> bool,
    ) -> impl Iterator<Item = Shared<ScopeState>> {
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

    /// Whether `owner` is `top` or below it. The scopes on the way keep the answer until `top` differs
    /// or a scope moves, so asking about each scope of a deep tree is linear.
    pub(crate) fn is_within(&self, owner: Owner, top: Owner) -> bool {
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
        if self.root.children.is_empty() {
            self.by_owner.take();
        }
        self.by_owner.borrow_mut().shrink(Shrink::Fully);
        self.by_owner.borrow().dense_len()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::scopes::no_host;

    #[test]
    fn the_tree_agrees_with_a_list_of_parents() {
        let mut random = fastrand::Rng::with_seed(1);
        let scopes = Scopes::new(Rc::new(QueueClock::new(Duration::ZERO)), no_host());
        let (mut all, mut parents) = (vec![scopes.root().clone()], vec![0]);
        for new in 1..200_usize {
            let parent = if random.u8(..8) == 0 { random.usize(..new) } else { new - 1 };
            all.push(scopes.add(&all[parent], Key::EMPTY));
            parents.push(parent);
        }
        for _ in 0..50 {
            let (moved, parent) = (random.usize(1..200), random.usize(..200));
            let is_cycle = scopes.is_within(all[parent].owner, all[moved].owner);
            assert_eq!(scopes.set_parent(&all[moved], &all[parent]).is_err(), is_cycle);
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
