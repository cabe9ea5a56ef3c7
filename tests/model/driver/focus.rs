//! Lets a program dwell on one subject. Even odds would seldom line up all that a rule needs.

use super::{byte, with};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Focus {
    #[default]
    Everything,
    Time,
    /// Children, clean-ups and starts.
    Families,
}

/// A number below `limit`. In a program that has a focus, it is mostly one of that subject's.
pub fn roll(limit: u8, for_time: &[u8], for_families: &[u8]) -> u8 {
    let favourites = match with(|driver| driver.focus) {
        Focus::Everything => return byte() % limit,
        Focus::Time => for_time,
        Focus::Families => for_families,
    };
    match byte() {
        choice if choice % 4 == 0 => byte() % limit,
        choice => favourites[usize::from(choice / 4) % favourites.len()],
    }
}
