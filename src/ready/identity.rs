//! Which piece of work this is. Failures, profiles and the search for culprits all go by this.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

use crate::coroutines::Coroutine;
use crate::raw::{CallInfo, Name, Origin, Owner};
use crate::values::{Key, WorkLabel};

/// It may point into the work's library, so whatever outlasts the work copies its text.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) name: Name,
    pub(crate) origin: Origin,
    pub(crate) owner: Owner,
    pub(crate) is_coroutine: bool,
}

impl Identity {
    #[inline]
    pub(crate) fn of_call(call: CallInfo) -> Self {
        Self::call(call.name, call.origin, call.owner.unwrap_or(Owner::ROOT))
    }

    #[inline]
    pub(crate) fn call(name: Name, origin: Origin, owner: Owner) -> Self {
        Self { name, origin, owner, is_coroutine: false }
    }

    #[inline]
    pub(crate) fn of_coroutine(coroutine: &Coroutine) -> Self {
        let name = Name::Given(coroutine.name().clone());
        Self { name, origin: coroutine.origin.get(), owner: coroutine.owner(), is_coroutine: true }
    }

    pub(crate) fn label(&self, scope: &Key) -> WorkLabel {
        WorkLabel {
            name: self.name.to_string(),
            scope: scope.unescaped().to_string(),
            location: self.origin.describe(),
            is_coroutine: self.is_coroutine,
        }
    }

    /// Stands for its name and location, whatever its scope.
    #[inline]
    pub(crate) fn digest(&self) -> u64 {
        let hasher = FixedState::default();
        let location = self.origin.file_and_line().map_or(0, |location| hasher.hash_one(location));
        match &self.name {
            Name::Type(name) => hasher.hash_one(name()) ^ location.rotate_left(1),
            Name::Given(key) => key.digest(location),
        }
    }

    /// Like `digest`, but hashes addresses in place of texts. So it only compares with those of
    /// work that waited at the same time: later, another library may have the same addresses.
    #[inline(always)]
    pub(crate) fn address_digest(&self) -> u64 {
        let name = match &self.name {
            Name::Type(name) => FixedState::default().hash_one(*name as usize),
            Name::Given(key) => key.digest(0),
        };
        name ^ self.origin.address() as u64
    }
}
