//! A tree of coroutines, each of which starts its successors with `start_now`.

use callqueue::{Co, Deferrer};

use super::saw;
use crate::driver::one_of;

const MOST_DEPTH: usize = 16;
const MOST_UNDER_ONE: usize = 1000;

#[derive(Default)]
struct Tree {
    branches: usize,
    left_to_spawn: usize,
    started: usize,
    /// How many `start_now`s are on the stack, and how many there have been inside the outermost.
    depth: usize,
    inner_starts: usize,
    /// Once one has found no room, those in the flush do not nest.
    has_overflowed: bool,
}

fn grow(scope: &Deferrer<Tree>, tree: &mut Tree) {
    for _ in 0..tree.branches {
        let Some(left) = tree.left_to_spawn.checked_sub(1) else { return };
        tree.left_to_spawn = left;
        let branch = async |co: Co<Tree>| {
            co.with(|tree| {
                tree.started += 1;
                grow(&co, tree);
            });
        };
        let task = scope.spawn("branch", branch).unwrap();
        let has_room = match tree.depth {
            0 => true,
            MOST_DEPTH.. => false,
            _ => tree.inner_starts < MOST_UNDER_ONE,
        };
        match (has_room, tree.depth) {
            (true, 0) if tree.has_overflowed && scope.is_flushing() => {
                tree.inner_starts = MOST_UNDER_ONE
            }
            (true, 0) => tree.inner_starts = 0,
            (true, _) => tree.inner_starts += 1,
            (false, MOST_DEPTH) => saw("a start that is too deep"),
            (false, _) => saw("a start that is one too many"),
        }
        tree.has_overflowed |= !has_room;
        tree.depth += 1;
        assert_eq!((scope.start_now(tree, &task), task.is_finished()), (has_room, has_room));
        tree.depth -= 1;
    }
}

pub fn run() {
    let mut queue = super::queue(usize::MAX);
    let size = if cfg!(miri) { 20 } else { one_of([20, 2500, 2500]) };
    let mut tree = Tree { branches: one_of([1, 2, 3]), left_to_spawn: size, ..Tree::default() };
    grow(&queue.deferrer(), &mut tree);
    queue.flush(&mut tree).unwrap();
    assert_eq!(tree.started, size);
}
