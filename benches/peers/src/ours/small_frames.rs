//! Frames that hold little work.

use super::{coroutines, roomy_queue};
use crate::small_frames::{self, LIFETIME, explode, repeated};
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

/// Makes a scope, sets one timer in it, and drops it.
pub fn bullet() -> impl FnMut() {
    let queue = roomy_queue::<()>();
    repeated(move || {
        let (bullet, explode) = (queue.scope("bullet"), explode());
        bullet.push_after(LIFETIME, move |_| explode()).unwrap();
    })
}
