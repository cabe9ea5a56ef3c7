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
    /// `None` for a coroutine.
    pub(crate) origin: Option<Origin>,
    pub(crate) owner: Owner,
}

impl Identity {
    #[inline]
    pub(crate) fn of_call(call: CallInfo) -> Self {
        Self {
            name: call.name,
            origin: Some(call.origin),
            owner: call.owner.unwrap_or(Owner::ROOT),
        }
    }

    #[inline]
    pub(crate) fn of_coroutine(coroutine: &Coroutine) -> Self {
        Self { name: Name::Given(coroutine.name().clone()), origin: None, owner: coroutine.owner() }
    }

    pub(crate) fn is_coroutine(&self) -> bool {
        self.origin.is_none()
    }

    #[inline]
    pub(crate) fn file_and_line(&self) -> Option<(&'static str, u32)> {
        self.origin?.file_and_line()
    }

    pub(crate) fn label(&self, scope: &Key) -> WorkLabel {
        WorkLabel {
            name: self.name.to_string(),
            scope: scope.unescaped().to_string(),
            location: self.origin.and_then(Origin::describe),
            is_coroutine: self.is_coroutine(),
        }
    }

    /// Stands for its name and location, whatever its scope.
    #[inline]
    pub(crate) fn digest(&self) -> u64 {
        let hasher = FixedState::default();
        let location = self.file_and_line().map_or(0, |location| hasher.hash_one(location));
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
        name ^ self.origin.map_or(0, Origin::address) as u64
    }
}
