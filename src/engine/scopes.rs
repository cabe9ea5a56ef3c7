//! The tree of scopes.

use std::cell::{Cell, OnceCell};
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::Engine;
use super::job::IN_SCOPE;
use crate::Key;
use crate::inbox::ScopeAccess;
use crate::raw::Owner;
use crate::tables::{Arena, Link, Linked, List};

const ROOT: Owner = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Open,
    /// Stays in the tree while any of its work is left, so that a cancel can still find it.
    Closed,
    /// Out of the tree. Its index may belong to another scope.
    Gone,
}

/// What a scope's handles share.
pub(crate) struct ScopeState {
    pub(crate) index: Owner,
    pub(crate) name: Key,
    phase: Cell<Phase>,
    /// Oldest first.
    pub(super) jobs: Cell<List<IN_SCOPE>>,
    /// How many destructors of its work are on the stack.
    pub(super) dropping: Cell<usize>,
    gate: OnceCell<Arc<ScopeAccess>>,
}

impl ScopeState {
    fn new(index: Owner, name: Key, phase: Phase) -> Rc<Self> {
        let (jobs, dropping, gate) = Default::default();
        Rc::new(Self { index, name, phase: Cell::new(phase), jobs, dropping, gate })
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.phase.get() != Phase::Open
    }

    pub(super) fn is_gone(&self) -> bool {
        self.phase.get() == Phase::Gone
    }

    pub(crate) fn gate(&self) -> Arc<ScopeAccess> {
        let owner = (self.index != ROOT).then_some(self.index);
        self.gate.get_or_init(|| Arc::new(ScopeAccess::new(owner, self.is_closed()))).clone()
    }

    /// Refuses new work. True if other threads may be pushing to it.
    pub(super) fn close(&self) -> bool {
        self.phase.set(Phase::Closed);
        self.gate.get().inspect(|gate| gate.close()).is_some()
    }
}

struct Node {
    state: Rc<ScopeState>,
    parent: Owner,
    children: List<0>,
    siblings: [Link; 1],
}

impl Linked for Node {
    fn links(&self) -> &[Link] {
        &self.siblings
    }

    fn links_mut(&mut self) -> &mut [Link] {
        &mut self.siblings
    }
}

pub(super) struct Scopes {
    nodes: Arena<Node>,
    /// A closed scope that stayed in the tree only because its work was running.
    lingering: Option<Rc<ScopeState>>,
}

impl Scopes {
    pub(super) fn new() -> (Self, Rc<ScopeState>) {
        let mut scopes = Self { nodes: Arena::default(), lingering: None };
        let root = scopes.add(ROOT, Key::from(""));
        (scopes, root)
    }

    fn add(&mut self, parent: Owner, name: Key) -> Rc<ScopeState> {
        let (children, siblings) = Default::default();
        let index = self.nodes.insert(|index| Node {
            state: ScopeState::new(index, name, Phase::Open),
            parent,
            children,
            siblings,
        });
        self.nodes[index].state.clone()
    }

    fn edit_children(&mut self, parent: Owner, edit: impl FnOnce(&mut List<0>, &mut Arena<Node>)) {
        let mut children = self.nodes[parent].children;
        edit(&mut children, &mut self.nodes);
        self.nodes[parent].children = children;
    }

    /// `top` and all below it, parents first. Uses no stack.
    pub(super) fn subtree(&self, top: Owner) -> impl Iterator<Item = &Rc<ScopeState>> {
        let next = move |&index: &Owner| {
            self.nodes[index].children.first().or_else(|| {
                let mut path = self.ancestry(index).take_while(|&index| index != top);
                path.find_map(|index| self.nodes[index].siblings[0].next())
            })
        };
        iter::successors(Some(top), next).map(|index| &self.nodes[index].state)
    }

    /// Whether `index` is `top` or below it.
    pub(super) fn is_within(&self, index: Owner, top: Owner) -> bool {
        top == ROOT || self.ancestry(index).any(|index| index == top)
    }

    fn ancestry(&self, index: Owner) -> impl Iterator<Item = Owner> {
        iter::successors(Some(index), |&index| (index != ROOT).then(|| self.nodes[index].parent))
    }
}

impl<C: ?Sized> Engine<C> {
    pub(crate) fn scope_of(&self, owner: Owner) -> Rc<ScopeState> {
        self.scopes.borrow().nodes[owner].state.clone()
    }

    /// A child of a closed scope is closed from the start.
    pub(crate) fn add_scope(&self, parent: &ScopeState, name: Key) -> Rc<ScopeState> {
        if parent.is_closed() {
            return ScopeState::new(Owner::MAX, name, Phase::Gone);
        }
        let mut scopes = self.scopes.borrow_mut();
        let scope = scopes.add(parent.index, name);
        scopes.edit_children(parent.index, |children, nodes| children.push(nodes, scope.index));
        self.lane.add_owner(scope.index);
        scope
    }

    /// Takes a closed scope out of the tree once nothing of it is left, and then its closed parents.
    #[inline]
    pub(super) fn retire(&self, scope: &ScopeState) {
        if scope.phase.get() == Phase::Closed {
            self.retire_from(scope.index);
        }
    }

    fn retire_from(&self, mut index: Owner) {
        let mut scopes = self.scopes.borrow_mut();
        while index != ROOT {
            let scope = scopes.nodes[index].state.clone();
            let unused = scope.is_closed()
                && scope.dropping.get() == 0
                && scope.jobs.get().is_empty()
                && scopes.nodes[index].children.is_empty()
                && !self.lane.has_calls_of(index);
            if !unused {
                return;
            }
            if self.lane.running.is(index) {
                // Only one call runs at a time, so an earlier lingerer's has returned.
                let earlier = scopes.lingering.replace(scope);
                drop(scopes);
                if let Some(earlier) = earlier.filter(|earlier| earlier.index != index) {
                    self.retire(&earlier);
                }
                return;
            }
            let parent = scopes.nodes[index].parent;
            scopes.edit_children(parent, |children, nodes| children.remove(nodes, index));
            scopes.nodes.remove(index);
            scope.phase.set(Phase::Gone);
            index = parent;
        }
    }

    pub(super) fn retire_lingering(&self) {
        let lingering = self.scopes.borrow_mut().lingering.take();
        if let Some(scope) = lingering {
            self.retire(&scope);
        }
    }

    pub(super) fn shrink_scopes(&self) {
        let nodes = &mut self.scopes.borrow_mut().nodes;
        nodes.shrink_to_fit();
        self.lane.shrink_owners_to(nodes.bound());
    }
}
