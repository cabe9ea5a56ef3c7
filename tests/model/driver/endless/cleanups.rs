//! Clean-ups that make more clean-ups, and try to run them.

use std::cell::OnceCell;
use std::rc::Rc;

use callqueue::Co;

use super::saw;
use crate::driver::one_of;

/// How many a run takes of those whose guards are newer than itself.
const ALLOWANCE: usize = 1024;
const RUNAWAY_LIMIT: usize = 4000;

struct Chain {
    /// It makes the guards.
    co: Rc<OnceCell<Co<Chain>>>,
    offspring: usize,
    most: usize,
    made: usize,
    ran: usize,
    /// Whether each clean-up calls `run_cleanups`.
    nests: bool,
}

impl Chain {
    fn add(&mut self, count: usize) {
        for number in self.made..self.most.min(self.made + count) {
            self.made += 1;
            drop(self.co.get().unwrap().cleanup(move |chain| chain.clean_up(number)));
        }
    }

    fn clean_up(&mut self, number: usize) {
        assert_eq!(self.ran, number, "a clean-up ran out of turn");
        self.ran += 1;
        self.add(self.offspring);
        if self.nests {
            self.fail_to_nest();
        }
    }

    fn run_cleanups(&mut self) -> usize {
        self.co.get().unwrap().clone().run_cleanups(self)
    }

    fn fail_to_nest(&mut self) {
        assert_eq!(self.run_cleanups(), 0, "the stack would grow");
    }
}

pub fn run() {
    let most = if cfg!(miri) { 30 } else { one_of([30, 1500, 3500, usize::MAX]) };
    let (first, offspring) = (most.min(one_of([1, 5, 1200])), one_of([1, 2]));
    let (co, nests) = (Rc::new(OnceCell::new()), one_of([false, true]));
    let mut chain = Chain { co: co.clone(), offspring, most, made: 0, ran: 0, nests };
    let mut queue = super::queue(RUNAWAY_LIMIT);
    queue.spawn("chain", async move |it| co.set(it).unwrap()).unwrap();
    queue.flush(&mut chain).unwrap();
    match one_of([0, 1, 2]) {
        1 => queue.after_each(Chain::fail_to_nest),
        2 => queue.after_each_fn(Chain::fail_to_nest),
        _ => {}
    }
    chain.add(first);

    let expected = match one_of([0, 1, 2]) {
        0 => (chain.run_cleanups(), most.min(first + ALLOWANCE)),
        1 => (queue.flush_while(&mut chain, |it| it.ran < 1100).unwrap().calls, most.min(1100)),
        _ => (0, 0),
    };
    assert_eq!((expected.0, chain.ran), (expected.1, expected.1));
    let (ran_before, waiting) = (chain.ran, chain.made - chain.ran);
    match queue.flush(&mut chain) {
        Ok(_) => assert_eq!(chain.ran, most),
        Err(runaway) => {
            assert!(most == usize::MAX && runaway.culprits[0].name == "chain", "{runaway}");
            let ran = chain.ran - ran_before;
            assert!((RUNAWAY_LIMIT..=waiting + ALLOWANCE + RUNAWAY_LIMIT).contains(&ran), "{ran}");
            saw("a runaway of clean-ups");
        }
    }
}
