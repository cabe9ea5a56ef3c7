//! Replays programs that the Godot engine ran, and compares the order of calls.

use std::rc::Rc;

use callqueue::{CallQueue, Scope};

struct World {
    /// Each call's owner and actions.
    calls: Rc<Vec<(usize, &'static str)>>,
    owners: Vec<Option<Scope<World>>>,
    ran: Vec<usize>,
}

impl World {
    fn act(&mut self, actions: &str) {
        for action in actions.split_whitespace() {
            let number: usize = action[1..].parse().unwrap();
            if action.starts_with('f') {
                self.owners[number] = None;
                continue;
            }
            let (owner, actions) = self.calls[number];
            if let Some(owner) = &self.owners[owner] {
                let call = move |world: &mut World| {
                    world.ran.push(number);
                    world.act(actions);
                };
                owner.push(call).unwrap();
            }
        }
    }
}

fn first_number(text: &str) -> (usize, &str) {
    let (number, rest) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
    (number.parse().unwrap(), rest)
}

#[test]
fn calls_run_in_the_order_that_godot_runs_them() {
    let cases: Vec<_> = include_str!("godot-order.txt").split("\ncase ").skip(1).collect();
    assert_eq!(cases.len(), 16);
    for case in cases {
        let lines = |word| case.lines().filter_map(move |line| line.strip_prefix(word));
        let mut queue = CallQueue::new();
        let owners = first_number(case.lines().next().unwrap()).0;
        let mut world = World {
            calls: Rc::new(lines("call").map(first_number).collect()),
            owners: (0..owners).map(|owner| Some(queue.scope(owner))).collect(),
            ran: Vec::new(),
        };
        lines("main").for_each(|actions| world.act(actions));
        queue.flush(&mut world).unwrap();
        let ran = lines("ran").flat_map(str::split_whitespace).map(|call| call.parse().unwrap());
        assert_eq!(world.ran, ran.collect::<Vec<usize>>());
    }
}
