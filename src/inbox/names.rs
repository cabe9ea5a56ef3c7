//! Counts a sent call's name toward the limit, if it is too long to lie in the page.

use std::sync::Arc;

use super::{Inbox, ScopeAccess};
use crate::raw::Pool;
use crate::values::{PushError, Shortage};

/// Travels with the call, and refunds its name however the call ends.
pub(crate) struct SentName {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Drop for SentName {
    fn drop(&mut self) {
        self.pool.refund_name(self.bytes);
    }
}

impl<C: ?Sized> Inbox<C> {
    pub(crate) fn charge_name(
        &self,
        access: &ScopeAccess,
        bytes: usize,
    ) -> Result<SentName, PushError> {
        access.check()?;
        match self.pool.charge_name(bytes) {
            Ok(()) => Ok(SentName { pool: self.pool.clone(), bytes }),
            Err(shortage) => Err(self.refuse(self.by_limit(bytes), shortage != Shortage::Full)),
        }
    }
}
