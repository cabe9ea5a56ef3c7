//! The coroutines that have not ended.

use std::cell::{Cell, RefCell};
use std::iter;
use std::num::NonZeroU32;
use std::sync::Arc;

use super::names::{Group, Hashed, Names, hash_name};
use crate::collections::Blocks;
use crate::collections::{Shrink, Table, next_capacity};
use crate::coroutines::{Coroutine, CoroutineId};
use crate::inbox::{Inbox, Wakers};
use crate::raw::{Owner, Shared};
use crate::ready::Ready;
use crate::scopes::{ScopeState, Scopes};
use crate::values::Key;

/// This bounds what the next search by name must catch up on, to a fraction of a millisecond.
const MOST_UNFILED: usize = 4096;

pub(crate) struct Coroutines<C: ?Sized + 'static> {
    spares: Blocks<Coroutine>,
    names: Names,
    woken: WokenRoom<C>,
    /// The last count that was asked for is kept up to date, so that asking in a loop is cheap.
    last_count: RefCell<Option<Count>>,
}

struct Count {
    name: Key,
    hash: NonZeroU32,
    top: Owner,
    live: usize,
}

/// The room in the inbox's list of wakes. There is a place for each coroutine.
struct WokenRoom<C: ?Sized + 'static> {
    inbox: Arc<Inbox<C>>,
    booked: Cell<usize>,
    capacity: Cell<usize>,
}

impl<C: ?Sized> WokenRoom<C> {
    fn resize(&self, capacity: usize) -> Option<()> {
        self.inbox.resize_woken(capacity).map(|()| self.capacity.set(capacity))
    }
}

impl<C: ?Sized> Table for WokenRoom<C> {
    fn bytes(&self) -> usize {
        self.capacity.get() * size_of::<CoroutineId>()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.booked.get() < self.capacity.get()
    }

    fn grown_bytes(&self) -> usize {
        next_capacity(self.booked.get()) * size_of::<CoroutineId>()
    }

    fn grow(&self) -> Option<()> {
        self.resize(next_capacity(self.booked.get()))
    }

    fn shrink(&self, how: Shrink) {
        // Until the inbox is collected, the ids of ended coroutines may take places in the list.
        if ((how == Shrink::Fully && !self.inbox.has_news()) || self.booked.get() == 0)
            && self.booked.get() < self.capacity.get()
        {
            self.resize(self.booked.get());
        }
    }
}

impl<C: ?Sized> Coroutines<C> {
    pub(crate) fn new(inbox: &Arc<Inbox<C>>) -> Self {
        let wakers = Wakers::new(inbox);
        let make = move || Shared::try_new(|| Coroutine::spare(wakers.make()));
        Self {
            spares: Blocks::new(Coroutine::HEAP_BYTES, make),
            names: Names::default(),
            woken: WokenRoom { inbox: inbox.clone(), booked: Cell::new(0), capacity: Cell::new(0) },
            last_count: RefCell::new(None),
        }
    }

    #[inline(always)]
    pub(crate) fn each_table(&self, mut visit: impl FnMut(&dyn Table)) {
        let [rows, groups] = self.names.tables();
        visit(rows);
        visit(groups);
        visit(&self.woken);
        visit(&self.spares);
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: CoroutineId) -> Option<Shared<Coroutine>> {
        self.names.get(id)
    }

    /// Gives a suspended coroutine, which still lacks its body.
    #[inline(always)]
    pub(crate) fn add(&self, scope: &ScopeState, name: &Key, scopes: &Scopes) -> Shared<Coroutine> {
        if self.names.unfiled() == MOST_UNFILED {
            self.file_oldest(scopes);
        }
        let mut coroutine = self.spares.take();
        let fields = coroutine.get_mut().expect("a spare block is not shared");
        fields.init(self.names.next_id(), name, scope.time.clone());
        self.names.insert(coroutine.clone());
        scope.coroutines.push(&coroutine);
        self.woken.booked.set(self.woken.booked.get() + 1);
        coroutine
    }

    #[inline(never)]
    fn file_oldest(&self, scopes: &Scopes) {
        let (coroutine, hash) = self.names.file_oldest();
        if coroutine.is_live() {
            self.adjust_count(&coroutine, hash, 1, scopes);
        }
    }

    /// Comes before any search by name.
    #[inline]
    fn file_all(&self, scopes: &Scopes) {
        while self.names.unfiled() > 0 {
            self.file_oldest(scopes);
        }
    }

    /// Makes sure that it never runs again. False if it had been cancelled, or has ended.
    pub(crate) fn cancel(&self, coroutine: &Coroutine, ready: &Ready, scopes: &Scopes) -> bool {
        if !coroutine.is_live() {
            return false;
        }
        ready.cancel(coroutine);
        if let Some(hash) = coroutine.name_hash.get() {
            self.names.note_cancelled(coroutine, hash);
            self.adjust_count(coroutine, hash, -1, scopes);
        }
        true
    }

    /// Forgets a coroutine, live or cancelled. The caller drops its body.
    #[inline(always)]
    pub(crate) fn remove(
        &self,
        coroutine: &Coroutine,
        scope: &ScopeState,
        ready: &Ready,
        scopes: &Scopes,
    ) {
        let is_live = coroutine.is_live();
        if is_live {
            ready.cancel(coroutine);
        }
        if let (true, Some(hash)) = (is_live, coroutine.name_hash.get()) {
            self.adjust_count(coroutine, hash, -1, scopes);
        }
        self.names.remove(coroutine, is_live);
        scope.coroutines.remove(coroutine);
        self.woken.booked.set(self.woken.booked.get() - 1);
    }

    /// `block` has been made spare.
    #[inline(always)]
    pub(crate) fn keep_spare(&self, block: Shared<Coroutine>) {
        self.spares.put(block);
    }

    #[inline]
    fn adjust_count(&self, coroutine: &Coroutine, hash: NonZeroU32, by: isize, scopes: &Scopes) {
        let mut last_count = self.last_count.borrow_mut();
        let Some(count) = last_count.as_mut().filter(|it| it.hash == hash) else {
            return;
        };
        if count.name == *coroutine.name() && scopes.is_within(coroutine.owner(), count.top) {
            count.live = count.live.wrapping_add_signed(by);
        }
    }

    /// Call it when a scope has moved.
    pub(crate) fn forget_counts(&self) {
        self.last_count.take();
    }

    /// Goes down from `top` or up from each group of the name, whichever takes fewer steps.
    fn each_group(
        &self,
        top: &Shared<ScopeState>,
        name: Hashed<'_>,
        scopes: &Scopes,
        mut visit: impl FnMut(Group),
    ) {
        let is_root = top.owner == Owner::ROOT;
        // Says of each scope on the way up whether it shows that `owner` is below `top`.
        let way_up = |owner| scopes.lineage(owner).map(move |it| is_root || it.is(top));
        let mut steps_up = self.names.groups(name).flat_map(|(owner, _)| {
            iter::once(false).chain(way_up(owner).take_while(|&is_found| !is_found))
        });
        if scopes.subtree(top).all(|_| steps_up.next().is_some()) {
            scopes
                .subtree(top)
                .filter_map(|scope| self.names.group(scope.owner, name))
                .for_each(visit);
        } else {
            let within = self
                .names
                .groups(name)
                .filter(|&(owner, _)| way_up(owner).any(|is_found| is_found));
            within.for_each(|(_, group)| visit(group));
        }
    }

    /// Counts the live coroutines of a name in `top` and below it.
    pub(crate) fn count(&self, top: &Shared<ScopeState>, name: Key, scopes: &Scopes) -> usize {
        self.file_all(scopes);
        let mut last_count = self.last_count.borrow_mut();
        if let Some(count) = last_count.as_ref().filter(|it| it.top == top.owner && it.name == name)
        {
            return count.live;
        }
        let (hash, mut live) = (hash_name(&name), 0);
        self.each_group(top, (&name, hash), scopes, |group| live += group.live as usize);
        *last_count = Some(Count { name, hash, top: top.owner, live });
        live
    }

    /// Visits the coroutines of a name in `top` and below it, each scope's newest first. `visit`
    /// may cancel them.
    pub(crate) fn each_named(
        &self,
        top: &Shared<ScopeState>,
        (name, only_live): (&Key, bool),
        scopes: &Scopes,
        mut visit: impl FnMut(Shared<Coroutine>),
    ) {
        self.file_all(scopes);
        self.each_group(top, (name, hash_name(name)), scopes, |group| {
            self.members(group, only_live).for_each(&mut visit)
        });
    }

    /// The coroutines that share this one's scope and name, newest first. It is among them.
    pub(crate) fn namesakes(
        &self,
        (of, only_live): (&Coroutine, bool),
        scopes: &Scopes,
    ) -> impl Iterator<Item = Shared<Coroutine>> {
        self.file_all(scopes);
        let group =
            of.name_hash.get().and_then(|hash| self.names.group(of.owner(), (of.name(), hash)));
        self.members(group.expect("it has not ended"), only_live)
    }

    /// With `only_live`, it does not look at the cancelled ones that are older than all the others.
    #[inline]
    fn members(&self, group: Group, only_live: bool) -> impl Iterator<Item = Shared<Coroutine>> {
        let most = if only_live { group.live as usize } else { usize::MAX };
        self.names.members(group).filter(move |it| !only_live || it.is_live()).take(most)
    }
}
