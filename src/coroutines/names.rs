//! Finds coroutines by name and scope.
//!
//! The coroutines of one name form a ring, in which those of one scope lie together, oldest first.
//! Such a *group* has one entry in the index. One group of each name is its *head*, and is filed
//! under the name alone. The others are filed under name and scope. So a name that is used in one
//! scope takes one entry.
//!
//! A new coroutine is not filed at once, as many end before anybody searches by name, and filing is
//! a third of the cost of a spawn. It waits in a ring of its own, with room booked in the index.

use std::cell::{Cell, RefCell};
use std::iter;
use std::num::NonZeroU32;

use super::ids::Ids;
use crate::collections::{Index, Table};
use crate::coroutines::{Coroutine, CoroutineId};
use crate::raw::{Owner, Shared};
use crate::values::Key;

/// A name, and its hash.
pub(crate) type Hashed<'a> = (&'a Key, NonZeroU32);

#[derive(Clone, Copy)]
pub(super) struct Group {
    newest: u32,
    /// How many of its coroutines are not cancelled.
    pub(super) live: u32,
}

#[derive(Default)]
pub(super) struct Names {
    rows: RefCell<Ids>,
    groups: RefCell<Index<Group>>,
    /// Means nothing while the index has no bookings.
    newest_unfiled: Cell<u32>,
}

/// Its low bits are 01, and those of `hash_in` are 11, so no other group is taken for a head.
#[inline(always)]
pub(super) fn hash_name(name: &Key) -> NonZeroU32 {
    NonZeroU32::MIN | ((name.digest(0) >> 32) as u32 & !2)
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
fn find(rows: &Ids, groups: &Index<Group>, owner: Owner, (name, hash): Hashed<'_>) -> Found {
    let member = |group: &Group| &rows[group.newest].coroutine;
    let head = groups.find(
        hash,
        #[inline(always)]
        |group| member(group).name() == name,
    );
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

/// The place of a filed coroutine's group. Nearly always, it or the next in its ring is the group's
/// newest, and then no name is compared. That takes a fifth off a `restart`.
#[inline(always)]
fn place_of(rows: &Ids, groups: &Index<Group>, coroutine: &Coroutine, hash: NonZeroU32) -> usize {
    #[inline(never)]
    fn by_name(
        rows: &Ids,
        groups: &Index<Group>,
        coroutine: &Coroutine,
        hash: NonZeroU32,
    ) -> usize {
        let found = find(rows, groups, coroutine.owner(), (coroutine.name(), hash));
        found.group.expect("it is in a group")
    }
    let (id, owner) = (coroutine.id().0, coroutine.owner());
    let next = rows[id].next;
    let next_member = if next != id && rows[next].coroutine.owner() == owner { next } else { id };
    let is_own = |group: &Group| group.newest == id || group.newest == next_member;
    let place = groups.find(hash, is_own).or_else(|| groups.find(hash_in(owner, hash), is_own));
    place.unwrap_or_else(|| by_name(rows, groups, coroutine, hash))
}

#[inline(never)]
fn leave_group(
    rows: &Ids,
    groups: &mut Index<Group>,
    (coroutine, hash): (&Coroutine, NonZeroU32),
    is_counted: bool,
) {
    let (id, place) = (coroutine.id().0, place_of(rows, groups, coroutine, hash));
    let group = groups.get_mut(place);
    group.live -= u32::from(is_counted);
    if group.newest != id {
        return;
    }
    let prev = rows[id].prev;
    match (prev != id).then(|| &rows[prev].coroutine) {
        Some(neighbour) if neighbour.owner() == coroutine.owner() => group.newest = prev,
        // The head is empty, and another group takes over.
        Some(neighbour) if groups.hash_at(place) == hash => {
            let heir = place_of(rows, groups, neighbour, hash);
            *groups.get_mut(place) = *groups.get(heir);
            groups.remove(heir);
        }
        _ => _ = groups.remove(place),
    }
}

impl Names {
    #[inline(always)]
    pub(super) fn tables(&self) -> [&dyn Table; 2] {
        [&self.rows, &self.groups]
    }

    #[inline(always)]
    pub(super) fn get(&self, id: CoroutineId) -> Option<Shared<Coroutine>> {
        Some(self.rows.borrow().get(id.0)?.coroutine.clone())
    }

    /// Unlike `get`, this does not touch their blocks.
    #[inline(always)]
    pub(super) fn look_at(&self, ids: &[u32], look: impl Fn(&Shared<Coroutine>)) {
        let rows = self.rows.borrow();
        ids.iter().filter_map(|&id| rows.get(id)).for_each(|row| look(&row.coroutine));
    }

    /// The id that the next coroutine must have.
    #[inline(always)]
    pub(super) fn next_id(&self) -> CoroutineId {
        CoroutineId(self.rows.borrow_mut().next_index())
    }

    #[inline(always)]
    pub(super) fn unfiled(&self) -> usize {
        self.groups.borrow().booked
    }

    #[inline(always)]
    pub(super) fn insert(&self, coroutine: Shared<Coroutine>) {
        let (rows, groups) = (&mut *self.rows.borrow_mut(), &mut *self.groups.borrow_mut());
        let newest = self.newest_unfiled.replace(coroutine.id().0);
        rows.add_row(coroutine, (groups.booked > 0).then_some(newest));
        groups.booked += 1;
    }

    /// Makes the oldest unfiled coroutine one that its name leads to. Gives it, and that name's hash.
    pub(super) fn file_oldest(&self) -> (Shared<Coroutine>, NonZeroU32) {
        let (rows, groups) = (&mut *self.rows.borrow_mut(), &mut *self.groups.borrow_mut());
        let id = rows[self.newest_unfiled.get()].next;
        groups.booked -= 1;
        let coroutine = rows[id].coroutine.clone();
        let (owner, hash, live) =
            (coroutine.owner(), hash_name(coroutine.name()), coroutine.is_live().into());
        coroutine.name_hash.set(Some(hash));
        let Found { head, group } = find(rows, groups, owner, (coroutine.name(), hash));
        rows.move_row(id, group.or(head).map(|place| groups.get(place).newest));
        match group.map(|place| groups.get_mut(place)) {
            Some(group) => *group = Group { newest: id, live: group.live + live },
            None if head.is_some() => {
                groups.insert(hash_in(owner, hash), Group { newest: id, live })
            }
            None => groups.insert(hash, Group { newest: id, live }),
        }
        (coroutine, hash)
    }

    /// Notes that a live coroutine, which is filed under `hash`, has been cancelled.
    pub(super) fn note_cancelled(&self, coroutine: &Coroutine, hash: NonZeroU32) {
        let (rows, groups) = (&*self.rows.borrow(), &mut *self.groups.borrow_mut());
        let place = place_of(rows, groups, coroutine, hash);
        groups.get_mut(place).live -= 1;
    }

    /// `is_counted` says that it has not been noted as cancelled.
    #[inline(always)]
    pub(super) fn remove(&self, coroutine: &Coroutine, is_counted: bool) {
        let (rows, groups) = (&mut *self.rows.borrow_mut(), &mut *self.groups.borrow_mut());
        let id = coroutine.id().0;
        if let Some(hash) = coroutine.name_hash.get() {
            leave_group(rows, groups, (coroutine, hash), is_counted);
            rows.remove_row(id);
        } else {
            groups.booked -= 1;
            let prev = rows.remove_row(id);
            if self.newest_unfiled.get() == id {
                self.newest_unfiled.set(prev);
            }
        }
    }

    /// The group of a filed coroutine. `None` if it has no other member, which the ring shows.
    #[inline]
    pub(super) fn group_beside(&self, coroutine: &Coroutine) -> Option<Group> {
        let (rows, groups, id) = (self.rows.borrow(), self.groups.borrow(), coroutine.id().0);
        let is_member = |it| it != id && rows[it].coroutine.owner() == coroutine.owner();
        let hash = coroutine.name_hash.get().expect("it is filed");
        (is_member(rows[id].prev) || is_member(rows[id].next))
            .then(|| *groups.get(place_of(&rows, &groups, coroutine, hash)))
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

#[cfg(all(test, not(callqueue_loom)))]
mod tests {
    use std::collections::BTreeMap;
    use std::rc::Rc;

    use super::*;
    use crate::collections::Shrink;
    use crate::coroutines::{QueueClock, ScopeTime};
    use crate::inbox::{Inbox, Wakers};
    use crate::values::Config;

    const SCOPES: u32 = 5;

    /// Two names that have the same hash, and two others.
    fn some_names() -> [Key; 4] {
        let mut seen = BTreeMap::new();
        let mut random = fastrand::Rng::with_seed(1);
        loop {
            let name = random.u64(..);
            if let Some(twin) = seen.insert(hash_name(&name.into()), name) {
                return [name.into(), twin.into(), "walk".into(), "attack".into()];
            }
        }
    }

    /// `filed` is oldest first.
    fn check(names: &Names, filed: &[Shared<Coroutine>], name: Hashed<'_>) {
        // For each scope, the ids from the newest on, and how many are live.
        let mut expected = BTreeMap::<u32, (Vec<CoroutineId>, u32)>::new();
        for coroutine in filed.iter().rev().filter(|it| it.name() == name.0) {
            let (ids, live) = expected.entry(coroutine.owner().0).or_default();
            ids.push(coroutine.id());
            *live += u32::from(coroutine.is_live());
        }
        let describe = |group| (Vec::from_iter(names.members(group).map(|it| it.id())), group.live);
        for owner in 0..SCOPES {
            let group = names.group(Owner(owner), name);
            assert_eq!(group.map(describe).as_ref(), expected.get(&owner));
        }
        let mut all = Vec::from_iter(names.groups(name).map(|(owner, it)| (owner.0, describe(it))));
        all.sort_by_key(|&(owner, _)| owner);
        assert_eq!(all, Vec::from_iter(expected));
    }

    #[test]
    fn it_agrees_with_a_list_even_if_names_collide() {
        let wakers = Wakers::new(&Inbox::<()>::new(&Config::new()));
        let (clock, keys) = (Rc::new(QueueClock::new()), some_names());
        let (mut random, names) = (fastrand::Rng::with_seed(1), Names::default());
        // The oracle: all coroutines, oldest first, and how many of them are filed.
        let (mut all, mut filed) = (Vec::<Shared<Coroutine>>::new(), 0);
        for step in 0..6000 {
            // It fills and empties by turns, so that groups and heads come and go.
            let additions = if step / 100 % 2 == 0 { 6 } else { 2 };
            if random.u8(..10) < additions {
                assert!(names.tables().iter().all(|it| it.has_room() || it.grow().is_some()));
                let time = ScopeTime::new(clock.clone(), Owner(random.u32(..SCOPES)));
                let mut coroutine = Coroutine::spare(wakers.make());
                coroutine.init(names.next_id(), random.choice(&keys).unwrap(), Rc::new(time));
                let coroutine = Shared::new(coroutine);
                names.insert(coroutine.clone());
                all.push(coroutine);
            } else if let Some(place) = random.choice(0..all.len()) {
                if all[place].is_live() && random.u8(..3) == 0 {
                    all[place].mark_cancelled();
                    if place < filed {
                        names.note_cancelled(&all[place], hash_name(all[place].name()));
                    }
                } else {
                    let coroutine = all.remove(place);
                    filed -= usize::from(place < filed);
                    names.remove(&coroutine, coroutine.is_live());
                    assert!(names.get(coroutine.id()).is_none());
                }
            }
            while filed < all.len() && random.u8(..3) == 0 {
                assert!(names.file_oldest().0.is(&all[filed]));
                filed += 1;
            }
            if step % 7 == 0 {
                names.tables().iter().for_each(|table| table.shrink(Shrink::Fully));
            }
            assert_eq!(names.unfiled(), all.len() - filed);
            assert!(all.iter().all(|it| names.get(it.id()).is_some_and(|found| found.is(it))));
            keys.iter().for_each(|name| check(&names, &all[..filed], (name, hash_name(name))));
        }
    }
}
