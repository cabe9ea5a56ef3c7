//! The order of signals' calls, against programs that Godot ran and against a plain oracle.
//!
//! godot-signals.txt explains the programs. Random ones also use `dI`, which disconnects step I, and
//! `zO`, which pauses owner O.

use std::collections::VecDeque;
use std::mem;

use callqueue::{CallQueue, Scope, Signal};

#[derive(Clone, Copy, Debug)]
enum Action {
    Defer(usize),
    Connect(usize, usize),
    Emit(usize),
    Free(usize),
    DropSignal(usize),
    Disconnect(usize),
    Pause(usize),
}

#[derive(Clone, Debug)]
struct Program {
    owners: usize,
    signals: usize,
    main: Vec<Action>,
    /// Each step's owner, and the actions that it has yet to do.
    steps: Vec<(usize, Vec<Action>)>,
}

/// Each step that ran, with its value.
type Ran = Vec<(usize, usize)>;

struct World {
    steps: Vec<(usize, Vec<Action>)>,
    owners: Vec<Option<Scope<World>>>,
    signals: Vec<Option<Signal<usize>>>,
    emits: usize,
    ran: Ran,
}

impl World {
    fn run(&mut self, step: usize, value: usize) {
        self.ran.push((step, value));
        mem::take(&mut self.steps[step].1).into_iter().for_each(|action| self.act(action));
    }

    fn owner_of(&self, step: usize) -> Option<&Scope<World>> {
        self.owners[self.steps[step].0].as_ref()
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Defer(step) => {
                if let Some(owner) = self.owner_of(step) {
                    owner.push(move |world| world.run(step, 0)).unwrap();
                }
            }
            Action::Connect(step, signal) => {
                if let (Some(owner), Some(signal)) = (self.owner_of(step), &self.signals[signal]) {
                    owner.connect(step, signal, move |world, it| world.run(step, it)).unwrap();
                }
            }
            Action::Emit(signal) => {
                self.emits += 1;
                self.signals[signal].iter().for_each(|signal| signal.emit(self.emits).unwrap());
            }
            Action::Free(owner) => self.owners[owner] = None,
            Action::DropSignal(signal) => self.signals[signal] = None,
            Action::Disconnect(step) => _ = self.owner_of(step).map(|owner| owner.stop(step)),
            Action::Pause(owner) => self.owners[owner].iter().for_each(|it| it.set_paused(true)),
        }
    }
}

fn on_a_queue(program: Program) -> Ran {
    let mut queue = CallQueue::new();
    let mut world = World {
        steps: program.steps,
        owners: (0..program.owners).map(|owner| Some(queue.scope(owner))).collect(),
        signals: (0..program.signals).map(|_| Some(Signal::new())).collect(),
        emits: 0,
        ran: Vec::new(),
    };
    program.main.into_iter().for_each(|action| world.act(action));
    queue.flush(&mut world).unwrap();
    world.ran
}

fn by_the_oracle(mut program: Program) -> Ran {
    let mut is_alive = vec![true; program.owners];
    let mut signals = vec![Some(Vec::new()); program.signals];
    let (mut waiting, mut emits, mut ran) = (VecDeque::new(), 0, Ran::new());
    let mut actions = program.main;
    loop {
        for action in actions {
            match action {
                Action::Defer(step) => waiting.push_back((step, 0)),
                Action::Connect(step, to) => signals[to].iter_mut().for_each(|it| it.push(step)),
                Action::Emit(signal) => {
                    emits += 1;
                    waiting.extend(signals[signal].iter().flatten().map(|&step| (step, emits)));
                }
                Action::Free(owner) => is_alive[owner] = false,
                Action::DropSignal(signal) => signals[signal] = None,
                Action::Disconnect(step) => {
                    signals.iter_mut().flatten().for_each(|it| it.retain(|&other| other != step));
                    waiting.retain(|&(other, value)| other != step || value == 0);
                }
                Action::Pause(_) => {}
            }
        }
        waiting.retain(|&(step, _)| is_alive[program.steps[step].0]);
        let Some((step, value)) = waiting.pop_front() else { return ran };
        ran.push((step, value));
        actions = mem::take(&mut program.steps[step].1);
    }
}

fn parse_actions(text: &str) -> Vec<Action> {
    let parse = |word: &str| {
        let mut numbers = word[1..].split('@').map(|number| number.parse().unwrap());
        let first = numbers.next().unwrap();
        match &word[..1] {
            "p" => Action::Defer(first),
            "c" => Action::Connect(first, numbers.next().unwrap()),
            "e" => Action::Emit(first),
            "f" => Action::Free(first),
            "x" => Action::DropSignal(first),
            _ => panic!("{word} is no action"),
        }
    };
    text.split_whitespace().map(parse).collect()
}

fn parse_case(case: &str) -> (Program, Ran) {
    let lines = |word| case.lines().filter_map(move |line| line.strip_prefix(word)).map(str::trim);
    let pair = |text: &str, between| {
        let (first, second) = text.split_once(between).unwrap();
        (first.parse().unwrap(), second.parse().unwrap())
    };
    let step = |line: &str| {
        let (owner, actions) = line.split_once(' ').unwrap_or((line, ""));
        (owner.parse().unwrap(), parse_actions(actions))
    };
    let (owners, signals) = pair(case.lines().next().unwrap(), ' ');
    let main = lines("main").flat_map(parse_actions).collect();
    let ran = lines("ran").flat_map(str::split_whitespace).map(|it| pair(it, ':')).collect();
    (Program { owners, signals, main, steps: lines("step").map(step).collect() }, ran)
}

#[test]
fn the_queue_and_the_oracle_run_handlers_in_the_order_that_godot_does() {
    let cases: Vec<_> = include_str!("godot-signals.txt").split("\ncase ").skip(1).collect();
    assert_eq!(cases.len(), 16);
    for (program, ran) in cases.into_iter().map(parse_case) {
        assert_eq!(on_a_queue(program.clone()), ran);
        assert_eq!(by_the_oracle(program), ran);
    }
}

#[test]
fn random_programs_that_also_disconnect_and_pause_agree_with_the_oracle() {
    let mut handled = 0;
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (owners, signals, steps) =
            (random.usize(1..6), random.usize(1..4), random.usize(1..30));
        let mut actions = |most| {
            Vec::from_iter((0..random.usize(..most)).map(|_| match random.u8(..40) {
                0..6 => Action::Defer(random.usize(..steps)),
                6..20 => Action::Connect(random.usize(..steps), random.usize(..signals)),
                20..32 => Action::Emit(random.usize(..signals)),
                32..36 => Action::Disconnect(random.usize(..steps)),
                36..38 => Action::Pause(random.usize(..owners)),
                38 => Action::Free(random.usize(..owners)),
                _ => Action::DropSignal(random.usize(..signals)),
            }))
        };
        let main = actions(30);
        let steps = (0..steps).map(|step| (step % owners, actions(5))).collect();
        let program = Program { owners, signals, main, steps };
        let ran = on_a_queue(program.clone());
        assert_eq!(ran, by_the_oracle(program), "seed {seed}");
        handled += ran.iter().filter(|&&(_, value)| value > 0).count();
    }
    assert!(handled > 5000, "{handled}");
}
