//! The nodes that own work, each with a scope that follows its pauses and ends with it.

use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use callqueue::Deferrer;
use foldhash::{HashMap, HashSet};
use godot::builtin::RustCallable;
use godot::prelude::*;

use crate::connect::connect;
use crate::log;
use crate::raw::{NodeId, Objects};
use crate::scopes::Scopes;

/// Any signal would do for a `FreeNotice`. Games seldom emit this one, or cut its connections.
const WATCHED_SIGNAL: &str = "script_changed";

pub(crate) struct Owners {
    parent: Deferrer,
    on_freed: fn(InstanceId),
    objects: Objects,
    table: RefCell<Table>,
}

#[derive(Default)]
struct Table {
    /// Dense, because each frame goes through them all.
    owners: Vec<Owner>,
    entries: HashMap<InstanceId, Entry>,
    /// Nodes that are new, or have entered or left the tree, since the last flush.
    moved: Vec<InstanceId>,
    /// Nodes without work that have left since the last flush. Their parent hears of it afterwards,
    /// while they still claim to be inside, and may give them their first work then.
    left: HashSet<InstanceId>,
    /// The scopes of freed nodes, until a flush has closed them.
    freed: Vec<Rc<Scopes>>,
    tree_is_paused: bool,
}

impl Table {
    fn note_move(&mut self, id: InstanceId) -> Option<&mut Owner> {
        let owner = &mut self.owners[self.entries.get(&id)?.index];
        if owner.place != Place::Unknown {
            owner.place = Place::Unknown;
            self.moved.push(id);
        }
        Some(owner)
    }
}

struct Entry {
    /// Its place in `owners`.
    index: usize,
    /// A copy, which saves `calls()` two cache misses.
    calls: Deferrer,
}

struct Owner {
    node: NodeId,
    scopes: Rc<Scopes>,
    place: Place,
    is_paused: bool,
}

/// The tree's signals keep this up to date, so that each frame has one question for a node.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Inside,
    Outside,
    /// It is listed in `Table::moved`.
    Unknown,
}

impl Place {
    #[cold]
    fn of(node: NodeId) -> Option<Self> {
        Some(if node.node()?.is_inside_tree() { Self::Inside } else { Self::Outside })
    }
}

impl Owner {
    /// Gives `false` if the node is gone.
    #[inline(always)]
    fn follow_pause(&mut self, objects: &Objects) -> bool {
        let Some(runs) = self.ask(objects) else { return false };
        self.set_paused(!runs);
        true
    }

    #[inline(always)]
    fn set_paused(&mut self, is_paused: bool) {
        if self.is_paused != is_paused {
            self.is_paused = is_paused;
            self.scopes.set_paused(is_paused);
        }
    }

    #[inline]
    fn ask(&mut self, objects: &Objects) -> Option<bool> {
        if self.place == Place::Unknown {
            self.place = Place::of(self.node)?;
        }
        match self.place {
            Place::Inside => objects.can_process(self.node),
            _ => objects.exists(self.node.id()).then_some(false),
        }
    }
}

impl Owners {
    pub(crate) fn new(parent: Deferrer, on_freed: fn(InstanceId)) -> Self {
        Self { parent, on_freed, objects: Objects::new(), table: RefCell::default() }
    }

    /// `None` if the node has no scope yet.
    #[inline]
    pub(crate) fn calls_of(&self, id: InstanceId) -> Option<Deferrer> {
        self.table.borrow().entries.get(&id).map(|entry| entry.calls.clone())
    }

    /// The node's scopes, which are made at its first use. `None` if the node has been freed.
    pub(crate) fn scopes_of(&self, id: InstanceId) -> Option<Rc<Scopes>> {
        let table = self.table.borrow();
        if let Some(entry) = table.entries.get(&id) {
            return Some(table.owners[entry.index].scopes.clone());
        }
        drop(table);
        self.add(id)
    }

    #[cold]
    fn add(&self, id: InstanceId) -> Option<Rc<Scopes>> {
        let node = Gd::<Node>::try_from_instance_id(id).ok()?;
        let scopes = Rc::new(Scopes::new(self.parent.scope(log::scope_name(&node))));
        connect(&node, WATCHED_SIGNAL, &self.notice(id));
        let has_left = self.table.borrow().left.contains(&id);
        let is_paused = has_left || !(node.is_inside_tree() && node.can_process());
        scopes.set_paused(is_paused);

        let table = &mut *self.table.borrow_mut();
        table
            .entries
            .insert(id, Entry { index: table.owners.len(), calls: scopes.scaled.deferrer() });
        table.owners.push(Owner {
            node: NodeId::of(&node),
            scopes: scopes.clone(),
            place: Place::Unknown,
            is_paused,
        });
        table.moved.push(id);
        Some(scopes)
    }

    /// Godot compares two such callables by their functions' addresses, so they come from one place.
    #[inline(never)]
    fn notice(&self, node: InstanceId) -> Callable {
        Callable::from_custom(FreeNotice { node, on_freed: self.on_freed })
    }

    /// Holds the node's work at once, since a flush that is under way may have it next.
    pub(crate) fn note_removed(&self, id: InstanceId) {
        let table = &mut *self.table.borrow_mut();
        match table.note_move(id) {
            Some(owner) => owner.set_paused(true),
            None => _ = table.left.insert(id),
        }
    }

    /// Says whether the node has work. The next flush lets that go on, or with `at_once` this one.
    pub(crate) fn note_added(&self, id: InstanceId, at_once: bool) -> bool {
        let table = &mut *self.table.borrow_mut();
        table.left.remove(&id);
        let Some(owner) = table.note_move(id) else { return false };
        if at_once {
            owner.set_paused(self.objects.can_process(owner.node) != Some(true));
        }
        true
    }

    /// None of the node's work runs after this. Its destructors must not meet a node that is half
    /// destroyed, so they are left to the flush.
    pub(crate) fn note_freed(&self, id: InstanceId) {
        let table = &mut *self.table.borrow_mut();
        let Some(Entry { index, .. }) = table.entries.remove(&id) else { return };
        let scopes = table.owners.swap_remove(index).scopes;
        if let Some(last) = table.owners.get(index) {
            table.entries.get_mut(&last.node.id()).expect("each owner has one").index = index;
        }
        scopes.scaled.close_soon();
        table.freed.push(scopes);
    }

    pub(crate) fn forget_closed(&self) {
        self.table.borrow_mut().freed.retain(|scopes| !scopes.scaled.is_closed());
    }

    /// Pauses the scopes of the nodes that cannot process, and no others.
    ///
    /// Godot has no signal for a change of process mode, so only `ask_all` is sure to find one.
    pub(crate) fn follow_pauses(&self, tree_is_paused: bool, ask_all: bool) {
        // Nodes whose `FreeNotice` was dropped on another thread, or is held by a script.
        let mut gone = Vec::new();
        let mut follow = |owner: &mut Owner| {
            if !owner.follow_pause(&self.objects) {
                gone.push(owner.node.id());
            }
        };
        {
            let table = &mut *self.table.borrow_mut();
            if ask_all || table.tree_is_paused != tree_is_paused {
                table.owners.iter_mut().for_each(follow);
            } else {
                for entry in table.moved.iter().filter_map(|id| table.entries.get(id)) {
                    follow(&mut table.owners[entry.index]);
                }
            }
            table.moved.clear();
            table.left.clear();
            table.tree_is_paused = tree_is_paused;
        }
        for id in gone {
            self.note_freed(id);
        }
    }

    /// Takes our callables off the nodes that live on.
    pub(crate) fn disconnect(&self) {
        for mut node in self.table.take().owners.iter().filter_map(|owner| owner.node.node()) {
            let notice = self.notice(node.instance_id());
            if node.is_connected(WATCHED_SIGNAL, &notice) {
                node.disconnect(WATCHED_SIGNAL, &notice);
            }
        }
    }
}

/// Tells that a node is being freed, in the tree or not: Godot then drops its connections.
struct FreeNotice {
    node: InstanceId,
    on_freed: fn(InstanceId),
}

impl Drop for FreeNotice {
    fn drop(&mut self) {
        (self.on_freed)(self.node);
    }
}

impl RustCallable for FreeNotice {
    fn invoke(&mut self, _: &[&Variant]) -> Variant {
        Variant::nil()
    }
}

impl PartialEq for FreeNotice {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node
    }
}

impl Hash for FreeNotice {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.node.hash(state);
    }
}

impl fmt::Display for FreeNotice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("godot_callqueue")
    }
}
