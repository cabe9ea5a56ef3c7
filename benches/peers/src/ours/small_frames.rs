//! Frames that hold little work.

use super::{coroutines, roomy_queue};
use crate::small_frames::{self, repeated};
use crate::spawns::wait_for_ever;

pub fn one_coroutine() -> impl FnMut() {
    repeated(coroutines::each_frame(roomy_queue(), 1))
}

pub fn one_timer() -> impl FnMut() {
    small_frames::one_timer(roomy_queue::<()>())
}

/// Makes a scope, starts one coroutine in it, and drops it.
pub fn entity() -> impl FnMut() {
    let mut queue = roomy_queue::<()>();
    repeated(move || {
        let entity = queue.scope("entity");
        entity.spawn("think", |_| wait_for_ever()).unwrap();
        queue.flush(&mut ()).unwrap();
    })
}
