//! Reads bytes as a script that waits only for time, and for other such scripts.

use std::rc::Rc;

/// A time or a length, in microseconds of the queue's time.
pub type Micros = u64;
pub type Steps = Rc<[Step]>;

/// Every length is a multiple of this, so it is whole microseconds in a scope of any speed.
pub const GRAIN: Micros = 100;
/// How many there are of each thing that a script refers to by number.
pub const SCOPES: usize = 4;
pub const NAMES: usize = 3;
pub const TIMERS: usize = 3;
pub const BELLS: usize = 2;

/// What a coroutine does.
#[derive(Debug)]
pub enum Step {
    Do(Deed),
    Yield,
    Sleep(Micros),
    /// Sleeps until the next multiple of this.
    SleepToBeat(Micros),
    Tween(Micros),
    /// Makes a sleep, and first polls it after the steps.
    LateSleep(Micros, Steps),
    Timeout(Micros, Steps),
    /// The steps follow each tick, so they may make the next one late. It may give up on a tick.
    Ticks {
        period: Micros,
        times: u8,
        patience: Option<Micros>,
        steps: Steps,
    },
    Race([Steps; 2]),
    Join([Steps; 2]),
    /// Polls the steps with a waker of its own, as some combinators do.
    Relayed(Steps),
    Child(Steps),
    /// Awaits a coroutine in that scope, which is no child.
    Errand(usize, Steps),
    AwaitBell(usize),
}

/// What takes no time.
#[derive(Clone, Debug)]
pub enum Deed {
    Spawn {
        scope: usize,
        name: usize,
        steps: Steps,
    },
    Push {
        scope: usize,
        deeds: Rc<[Deed]>,
    },
    /// The task takes the place of that timer's last one, which goes on.
    SetTimer {
        timer: usize,
        scope: usize,
        delay: Micros,
        deeds: Rc<[Deed]>,
    },
    MoveTimer(usize, Micros),
    CancelTimer(usize),
    /// Only calls do this, so that no coroutine is cancelled while it runs.
    Stop(usize),
    /// Emits a signal that has listeners.
    RingBell(usize),
    /// Emits the signal that has a handler.
    RaiseAlarm,
}

#[derive(Debug)]
pub struct Script {
    pub queue_scale: f64,
    /// In hundredths of the queue's. A scope's lengths are multiplied by its speed before the crate
    /// gets them. So speeds must make no difference, and the event list need not know of them.
    pub speeds: [u64; SCOPES],
    pub on_alarm: Rc<[Deed]>,
    pub opening: Rc<[Deed]>,
}

/// When the bytes run out it reads zeros, which nest no further.
pub struct Reader<'a> {
    bytes: std::slice::Iter<'a, u8>,
    /// A coarse unit makes ties, and a fine one makes near misses.
    unit: Micros,
    /// The handler must not raise its own alarm, or the script would never end.
    is_in_handler: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.iter(), unit: GRAIN, is_in_handler: false }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        usize::from(*self.bytes.next().unwrap_or(&0)) % limit
    }

    fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    pub fn script(&mut self) -> Script {
        self.unit = GRAIN * self.one_of([1, 10, 100, 100, 250, 500]);
        let queue_scale = self.one_of([1.0, 1.0, 1.0, 1.0, 1.0, 3.0, 0.7, 1000.0]);
        // Beneath such a scale, deadlines fall between two nanoseconds of a step. Ties are then
        // exact only among scopes of one speed.
        let is_mixed = queue_scale == 1.0 && self.one_of([false, true, true]);
        let speeds = [(); SCOPES].map(|()| match is_mixed {
            true => self.one_of([100, 100, 25, 30, 50, 150, 200, 300, 1000]),
            false => 100,
        });
        self.is_in_handler = true;
        let on_alarm = self.deeds(1);
        self.is_in_handler = false;
        let opening = (0..2 + self.below(5)).map(|_| self.start(3)).collect();
        Script { queue_scale, speeds, on_alarm, opening }
    }

    fn length(&mut self) -> Micros {
        match self.below(8) {
            7 => GRAIN * (1 + 13 * self.below(256) as Micros),
            _ => self.unit * self.one_of([1, 1, 2, 2, 3, 4, 5, 10]),
        }
    }

    fn steps(&mut self, depth: usize) -> Steps {
        (0..1 + self.below(2 + depth)).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> Step {
        let inner = depth.saturating_sub(1);
        match self.below(if depth == 0 { 10 } else { 22 }) {
            0..3 => Step::Sleep(self.length()),
            3 => Step::SleepToBeat(self.length()),
            4 => Step::Tween(self.length()),
            5 => Step::Yield,
            6 => Step::AwaitBell(self.below(BELLS)),
            7..10 => Step::Do(self.deed(depth)),
            10 => Step::LateSleep(self.length(), self.steps(inner)),
            11..14 => Step::Timeout(self.length(), self.steps(inner)),
            14 | 15 => Step::Ticks {
                period: self.length(),
                times: self.one_of([2, 3, 6]),
                patience: self.one_of([false, false, true]).then(|| self.length()),
                steps: if self.below(2) == 0 { Rc::new([]) } else { self.steps(inner / 2) },
            },
            16 => Step::Race([self.steps(inner), self.steps(inner)]),
            17 => Step::Join([self.steps(inner), self.steps(inner)]),
            18 => Step::Relayed(self.steps(inner)),
            19 | 20 => Step::Child(self.steps(inner)),
            _ => Step::Errand(self.below(SCOPES), self.steps(inner)),
        }
    }

    /// Those of a call.
    fn deeds(&mut self, depth: usize) -> Rc<[Deed]> {
        (0..self.below(4))
            .map(|_| match self.below(8) {
                7 => Deed::Stop(self.below(NAMES)),
                _ => self.deed(depth),
            })
            .collect()
    }

    fn deed(&mut self, depth: usize) -> Deed {
        match self.below(if depth == 0 { 6 } else { 12 }) {
            2 | 3 => Deed::MoveTimer(self.below(TIMERS), self.length()),
            4 => Deed::CancelTimer(self.below(TIMERS)),
            5 if !self.is_in_handler => Deed::RaiseAlarm,
            0..6 => Deed::RingBell(self.below(BELLS)),
            6 | 7 => Deed::Push { scope: self.below(SCOPES), deeds: self.deeds(depth - 1) },
            _ => self.start(depth - 1),
        }
    }

    fn start(&mut self, depth: usize) -> Deed {
        let scope = self.below(SCOPES);
        if self.below(5) < 3 {
            return Deed::Spawn { scope, name: self.below(NAMES), steps: self.steps(depth) };
        }
        let (timer, delay) = (self.below(TIMERS), self.length());
        Deed::SetTimer { timer, scope, delay, deeds: self.deeds(depth) }
    }
}
