//! Finds coroutines by id, and by name and scope.
//!
//! The coroutines of one name form a ring, in which those of one scope lie together, oldest first.
//! Such a *group* has one entry in the index. One group of each name is its *head*, and is filed
//! under the name alone. The others are filed under name and scope. So a name that is used in one
//! scope takes one entry.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::iter;
use std::num::NonZeroU32;

use foldhash::fast::FixedState;

use crate::key::Key;
use crate::raw::{Owner, Shared};
use crate::tables::{AnyTable, Arena, Index};
use crate::work::{Coroutine, CoroutineId};

/// A name, and its hash.
pub(crate) type Hashed<'a> = (&'a Key, NonZeroU32);

struct Row {
    coroutine: Shared<Coroutine>,
    prev: u32,
    next: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    newest: u32,
    /// How many of its coroutines are not cancelled.
    pub(super) live: u32,
}

#[derive(Default)]
pub(super) struct Names {
    rows: RefCell<Arena<Row>>,
    groups: RefCell<Index<Group>>,
}

/// Its low bits are 01, and those of `hash_in` are 11, so no other group is taken for a head.
#[inline(always)]
pub(crate) fn hash_name(name: &Key) -> NonZeroU32 {
    NonZeroU32::MIN | ((FixedState::default().hash_one(name) >> 32) as u32 & !2)
}

fn hash_in(owner: Owner, hash: NonZeroU32) -> NonZeroU32 {
    NonZeroU32::MIN | 2 | (hash.get() ^ owner.0.wrapping_add(1).wrapping_mul(0x9E37_79B9))
}

/// Where a group is in the index.
#[derive(Clone, Copy)]
struct Found {
    head: Option<usize>,
    group: Option<usize>,
}

#[inline(always)]
fn find(rows: &Arena<Row>, groups: &Index<Group>, owner: Owner, (name, hash): Hashed<'_>) -> Found {
    let member = |group: &Group| &rows[group.newest].coroutine;
    let head = groups.find(hash, |group| member(group).name() == name);
    let group = head.and_then(|head| {
        if member(groups.get(head)).owner() == owner {
            return Some(head);
        }
        groups.find(hash_in(owner, hash), |it| {
            member(it).owner() == owner && member(it).name() == name
        })
    });
    Found { head, group }
}

impl Names {
    #[inline(always)]
    pub(super) fn tables(&self) -> [AnyTable<'_>; 2] {
        [&self.rows, &self.groups]
    }

    #[inline]
    pub(super) fn get(&self, id: CoroutineId) -> Option<Shared<Coroutine>> {
        Some(self.rows.borrow().get(id.0)?.coroutine.clone())
    }

    /// Adds the live coroutine that `make` gives for its id.
    #[inline]
    pub(super) fn insert(
        &self,
        make: impl FnOnce(CoroutineId) -> Shared<Coroutine>,
    ) -> Shared<Coroutine> {
        let (rows, groups) = (&mut *self.rows.borrow_mut(), &mut *self.groups.borrow_mut());
        let id = rows.insert(|id| Row { coroutine: make(CoroutineId(id)), prev: id, next: id });
        let coroutine = rows[id].coroutine.clone();
        let (owner, hash) = (coroutine.owner(), coroutine.name_hash());
        let Found { head, group } = find(rows, groups, owner, (coroutine.name(), hash));
        if let Some(prev) = group.or(head).map(|place| groups.get(place).newest) {
            let next = std::mem::replace(&mut rows[prev].next, id);
            rows[next].prev = id;
            let row = &mut rows[id];
            (row.prev, row.next) = (prev, next);
        }
        match group.map(|place| groups.get_mut(place)) {
            Some(group) => *group = Group { newest: id, live: group.live + 1 },
            None => {
                let hash = if head.is_some() { hash_in(owner, hash) } else { hash };
                groups.insert(hash, Group { newest: id, live: 1 });
            }
        }
        coroutine
    }

    /// Notes that a live coroutine has been cancelled.
    pub(super) fn note_cancelled(&self, coroutine: &Coroutine) {
        let (rows, groups) = (&*self.rows.borrow(), &mut *self.groups.borrow_mut());
        let found =
            find(rows, groups, coroutine.owner(), (coroutine.name(), coroutine.name_hash()));
        groups.get_mut(found.group.expect("it is in a group")).live -= 1;
    }

    /// `is_counted` says that it still counts as live.
    #[inline]
    pub(super) fn remove(&self, coroutine: &Coroutine, is_counted: bool) {
        let (rows, groups) = (&mut *self.rows.borrow_mut(), &mut *self.groups.borrow_mut());
        let (id, owner) = (coroutine.id().0, coroutine.owner());
        let name = (coroutine.name(), coroutine.name_hash());
        let Found { head: Some(head), group: Some(place) } = find(rows, groups, owner, name) else {
            unreachable!("it is in a group");
        };
        let Row { prev, next, .. } = rows[id];
        let group = groups.get_mut(place);
        group.live -= u32::from(is_counted);
        if group.newest == id {
            if prev != id && rows[prev].coroutine.owner() == owner {
                group.newest = prev;
            } else if place == head && prev != id {
                // The group is empty, and another takes over as the head.
                let heir = find(rows, groups, rows[prev].coroutine.owner(), name).group;
                let heir = heir.expect("a neighbour is in a group");
                *groups.get_mut(head) = *groups.get(heir);
                groups.remove(heir);
            } else {
                groups.remove(place);
            }
        }
        (rows[prev].next, rows[next].prev) = (next, prev);
        rows.remove(id);
    }

    pub(super) fn group(&self, owner: Owner, name: Hashed<'_>) -> Option<Group> {
        let groups = self.groups.borrow();
        find(&self.rows.borrow(), &groups, owner, name).group.map(|place| *groups.get(place))
    }

    /// All the groups of a name, with their scopes.
    pub(super) fn groups<'a>(&'a self, name: Hashed<'a>) -> impl Iterator<Item = (Owner, Group)> {
        let owner_of = |id| self.rows.borrow()[id].coroutine.owner();
        let head = find(&self.rows.borrow(), &self.groups.borrow(), Owner::NOBODY, name).head;
        let head = head.map(|place| *self.groups.borrow().get(place));
        let head = head.map(|group| (owner_of(group.newest), group));
        iter::successors(head, move |(_, group)| {
            let owner = owner_of(self.rows.borrow()[group.newest].next);
            if Some(owner) == head.map(|(owner, _)| owner) {
                return None;
            }
            Some((owner, self.group(owner, name)?))
        })
    }

    /// The coroutines of a group, newest first.
    pub(super) fn members(&self, group: Group) -> impl Iterator<Item = Shared<Coroutine>> {
        let newest = self.rows.borrow()[group.newest].coroutine.clone();
        iter::successors(Some(newest), move |member| {
            let rows = self.rows.borrow();
            let prev = rows[member.id().0].prev;
            let older = &rows[prev].coroutine;
            (prev != group.newest && older.owner() == member.owner()).then(|| older.clone())
        })
    }
}
