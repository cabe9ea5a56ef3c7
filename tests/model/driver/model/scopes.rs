//! The tree of scopes, and the time of each.
//!
//! Nothing is cached: a pause or a rate is found by walking up the tree. All arithmetic is exact,
//! because the driver uses only powers of two and zero as scales.

use std::iter::successors;
use std::ops::{Index, IndexMut};

use callqueue::MoveError;

use super::{Nanos, ROOT, ScopeId};

#[derive(Clone, Debug)]
pub struct Scope {
    parent: Option<ScopeId>,
    pub closed: bool,
    sealed: bool,
    pub paused: bool,
    pub scale: f64,
    pub inherits: bool,
    pub now: Nanos,
    pub delta: Nanos,
    /// How fast its time passed in the last advance.
    pub last_rate: f64,
    /// Counts the advances in which it was not paused.
    pub frame: usize,
}

impl Scope {
    pub fn refuses_senders(&self) -> bool {
        self.closed || self.sealed
    }
}

pub struct Scopes(Vec<Scope>);

impl Default for Scopes {
    fn default() -> Self {
        Self(vec![Scope {
            parent: None,
            closed: false,
            sealed: false,
            paused: false,
            scale: 1.0,
            inherits: true,
            now: 0,
            delta: 0,
            last_rate: 1.0,
            frame: 0,
        }])
    }
}

/// Multiplies, and checks that nothing was rounded.
pub fn scaled(time: Nanos, factor: f64) -> Nanos {
    let product = time as f64 * factor;
    assert!(product.fract() == 0.0 && time as f64 as Nanos == time, "the model is not exact");
    product as Nanos
}

impl Scopes {
    pub fn add(&mut self, parent: ScopeId) {
        let (paused, scale, inherits) = (false, 1.0, true);
        self.0.push(Scope { parent: Some(parent), paused, scale, inherits, ..self[parent] });
    }

    /// The scope and its ancestors.
    pub fn lineage(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        successors(Some(scope), |&scope| self[scope].parent)
    }

    pub fn is_within(&self, scope: ScopeId, top: ScopeId) -> bool {
        self.lineage(scope).any(|ancestor| ancestor == top)
    }

    pub fn set_parent(&mut self, scope: ScopeId, parent: ScopeId) -> Result<(), MoveError> {
        if self[scope].closed || self[parent].closed {
            return Err(MoveError::Closed);
        }
        if self.is_within(parent, scope) {
            return Err(MoveError::Cycle);
        }
        self[scope].parent = Some(parent);
        if self[parent].sealed {
            self.seal(scope);
        }
        Ok(())
    }

    pub fn seal(&mut self, top: ScopeId) {
        for scope in ROOT..self.0.len() {
            self[scope].sealed |= self.is_within(scope, top);
        }
    }

    pub fn close(&mut self, top: ScopeId) {
        for scope in ROOT..self.0.len() {
            self[scope].closed |= self.is_within(scope, top);
        }
    }

    /// The scopes whose settings apply to `scope`. None do once it is closed.
    fn rulers(&self, scope: ScopeId) -> impl Iterator<Item = &Scope> {
        let own = Some(&self[scope]).filter(|scope| !scope.closed);
        successors(own, |scope| Some(&self[scope.parent.filter(|_| scope.inherits)?]))
    }

    pub fn is_paused(&self, scope: ScopeId) -> bool {
        self.rulers(scope).any(|ruler| ruler.paused)
    }

    /// How fast its time passes while it is not paused.
    pub fn rate(&self, scope: ScopeId) -> f64 {
        self.rulers(scope).map(|ruler| ruler.scale).product()
    }

    pub fn advance(&mut self, dt: Nanos) {
        for id in ROOT..self.0.len() {
            let (is_paused, rate) = (self.is_paused(id), self.rate(id));
            let scope = &mut self[id];
            scope.last_rate = if is_paused { 0.0 } else { rate };
            scope.delta = scaled(dt, scope.last_rate);
            scope.now += scope.delta;
            if !is_paused {
                scope.frame += 1;
            }
        }
    }
}

impl Index<ScopeId> for Scopes {
    type Output = Scope;

    fn index(&self, scope: ScopeId) -> &Scope {
        &self.0[scope]
    }
}

impl IndexMut<ScopeId> for Scopes {
    fn index_mut(&mut self, scope: ScopeId) -> &mut Scope {
        &mut self.0[scope]
    }
}
