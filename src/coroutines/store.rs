//! The coroutines that have not ended.

use std::cell::{Cell, RefCell};
use std::iter;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

use super::names::{Group, Hashed, Names, hash_name};
use crate::collections::Blocks;
use crate::collections::{Shrink, Table, next_capacity};
use crate::coroutines::{Coroutine, CoroutineId, ScopeTime};
use crate::inbox::{Inbox, Wakers};
use crate::raw::{Owner, Shared};
use crate::values::Key;

/// This bounds what the next search by name must catch up on, to a fraction of a millisecond.
const MOST_UNFILED: usize = 4096;

/// What a search by name needs to know of the scopes.
pub(crate) trait ScopeTree {
    /// `top` and all below it.
    fn downwards(&self, top: Owner) -> impl Iterator<Item = Owner>;
    /// `owner` and its ancestors.
    fn upwards(&self, owner: Owner) -> impl Iterator<Item = Owner>;
    /// Whether `owner` is `top` or below it. It is cheap when it is asked often about one `top`.
    fn is_within(&self, owner: Owner, top: Owner) -> bool;
    /// Call it after a move that may have changed what `is_within` last said.
    fn forget_answers(&self);
}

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

    /// Loads what waking these coroutines touches. Within a pass, the cache misses overlap.
    #[inline(never)]
    pub(crate) fn prefetch(&self, ids: &[u32]) {
        self.names.look_at(ids, |coroutine| coroutine.prefetch(2));
        self.names.look_at(ids, |coroutine| coroutine.wake_handle().prefetch());
    }

    /// Gives a suspended coroutine, which still lacks its body.
    #[inline(always)]
    pub(crate) fn add(
        &self,
        time: &Rc<ScopeTime>,
        name: &Key,
        scopes: &impl ScopeTree,
    ) -> Shared<Coroutine> {
        if self.names.unfiled() == MOST_UNFILED {
            self.file_oldest(scopes);
        }
        let mut coroutine = self.spares.take();
        let fields = coroutine.get_mut().expect("a spare block is not shared");
        fields.init(self.names.next_id(), name, time.clone());
        self.names.insert(coroutine.clone());
        self.woken.booked.set(self.woken.booked.get() + 1);
        coroutine
    }

    #[inline(never)]
    fn file_oldest(&self, scopes: &impl ScopeTree) {
        let (coroutine, hash) = self.names.file_oldest();
        if coroutine.is_live() {
            self.adjust_count(&coroutine, hash, 1, scopes);
        }
    }

    /// Comes before any search by name.
    #[inline]
    fn file_all(&self, scopes: &impl ScopeTree) {
        while self.names.unfiled() > 0 {
            self.file_oldest(scopes);
        }
    }

    /// A coroutine that was live has been cancelled.
    #[inline]
    pub(crate) fn note_cancelled(&self, coroutine: &Coroutine, scopes: &impl ScopeTree) {
        if let Some(hash) = coroutine.name_hash.get() {
            self.names.note_cancelled(coroutine, hash);
            self.adjust_count(coroutine, hash, -1, scopes);
        }
    }

    /// Forgets a coroutine. It `is_live` unless it has been noted as cancelled.
    #[inline(always)]
    pub(crate) fn remove(&self, coroutine: &Coroutine, is_live: bool, scopes: &impl ScopeTree) {
        if let (true, Some(hash)) = (is_live, coroutine.name_hash.get()) {
            self.adjust_count(coroutine, hash, -1, scopes);
        }
        self.names.remove(coroutine, is_live);
        self.woken.booked.set(self.woken.booked.get() - 1);
    }

    /// `block` has been made spare.
    #[inline(always)]
    pub(crate) fn keep_spare(&self, block: Shared<Coroutine>) {
        self.spares.put(block);
    }

    #[inline]
    fn adjust_count(
        &self,
        coroutine: &Coroutine,
        hash: NonZeroU32,
        by: isize,
        scopes: &impl ScopeTree,
    ) {
        let mut last_count = self.last_count.borrow_mut();
        let Some(count) = last_count.as_mut().filter(|it| it.hash == hash) else {
            return;
        };
        if count.name == *coroutine.name() && scopes.is_within(coroutine.owner(), count.top) {
            count.live = count.live.wrapping_add_signed(by);
        }
    }

    /// `moved` has just left `old_parent`. Only a move across the edge of the scope that was last
    /// counted costs a search, and that only of what has moved.
    pub(crate) fn note_move(&self, moved: Owner, old_parent: Owner, scopes: &impl ScopeTree) {
        let mut last_count = self.last_count.borrow_mut();
        let Some(count) = last_count.as_mut().filter(|it| it.top != moved && it.top != Owner::ROOT)
        else {
            return scopes.forget_answers();
        };
        let parent = scopes.upwards(moved).nth(1).expect("the root does not move");
        let is_within = scopes.is_within(parent, count.top);
        if scopes.is_within(old_parent, count.top) != is_within {
            scopes.forget_answers();
            self.each_group(moved, (&count.name, count.hash), scopes, |group| match is_within {
                true => count.live += group.live as usize,
                false => count.live -= group.live as usize,
            });
        }
    }

    /// Goes down from `top` or up from each group of the name, whichever takes fewer steps.
    fn each_group(
        &self,
        top: Owner,
        name: Hashed<'_>,
        scopes: &impl ScopeTree,
        mut visit: impl FnMut(Group),
    ) {
        let is_root = top == Owner::ROOT;
        // Says of each scope on the way up whether it shows that `owner` is below `top`.
        let way_up = |owner| scopes.upwards(owner).map(move |it| is_root || it == top);
        let mut steps_up = self.names.groups(name).flat_map(|(owner, _)| {
            iter::once(false).chain(way_up(owner).take_while(|&is_found| !is_found))
        });
        if scopes.downwards(top).all(|_| steps_up.next().is_some()) {
            scopes.downwards(top).filter_map(|owner| self.names.group(owner, name)).for_each(visit);
        } else {
            let within = self
                .names
                .groups(name)
                .filter(|&(owner, _)| way_up(owner).any(|is_found| is_found));
            within.for_each(|(_, group)| visit(group));
        }
    }

    /// Counts the live coroutines of a name in `top` and below it.
    pub(crate) fn count(&self, top: Owner, name: Key, scopes: &impl ScopeTree) -> usize {
        self.file_all(scopes);
        let mut last_count = self.last_count.borrow_mut();
        if let Some(count) = last_count.as_ref().filter(|it| it.top == top && it.name == name) {
            return count.live;
        }
        let (hash, mut live) = (hash_name(&name), 0);
        self.each_group(top, (&name, hash), scopes, |group| live += group.live as usize);
        *last_count = Some(Count { name, hash, top, live });
        live
    }

    /// Visits the coroutines of a name in `top` and below it, each scope's newest first. `visit`
    /// may cancel them.
    pub(crate) fn each_named(
        &self,
        top: Owner,
        (name, only_live): (&Key, bool),
        scopes: &impl ScopeTree,
        mut visit: impl FnMut(Shared<Coroutine>),
    ) {
        self.file_all(scopes);
        self.each_group(top, (name, hash_name(name)), scopes, |group| {
            self.members(group, only_live).for_each(&mut visit)
        });
    }

    /// The coroutines that share this one's scope and name, newest first. It is among them. `None` if
    /// it is the only one.
    #[inline]
    pub(crate) fn namesakes(
        &self,
        (of, only_live): (&Coroutine, bool),
        scopes: &impl ScopeTree,
    ) -> Option<impl Iterator<Item = Shared<Coroutine>>> {
        self.file_all(scopes);
        Some(self.members(self.names.group_beside(of)?, only_live))
    }

    /// With `only_live`, it does not look at the cancelled ones that are older than all the others.
    #[inline]
    fn members(&self, group: Group, only_live: bool) -> impl Iterator<Item = Shared<Coroutine>> {
        let most = if only_live { group.live as usize } else { usize::MAX };
        self.names.members(group).filter(move |it| !only_live || it.is_live()).take(most)
    }
}
