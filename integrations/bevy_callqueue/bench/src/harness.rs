use std::cell::Cell;
use std::time::{Duration, Instant};

use bevy_app::App;
use bevy_callqueue::CallQueuePlugin;
use bevy_time::{TimePlugin, TimeUpdateStrategy};

pub const FRAME: Duration = Duration::from_millis(16);

/// Over twice the longest delay, so that the amount of waiting work has settled.
const WARM_UP_FRAMES: u32 = 300;
const SAMPLES: usize = 31;
const FRAMES_PER_SAMPLE: u32 = 40;
const COUNTED_FRAMES: u32 = 100;

thread_local! {
    static DONE: Cell<u64> = const { Cell::new(0) };
}

/// Counts one piece of work. It costs the same in both versions of Bevy, as a resource might not.
pub fn count<World>(world: &mut World) {
    std::hint::black_box(world);
    DONE.set(DONE.get() + 1);
}

/// From one frame to two seconds, so about 63 frames on average.
pub fn random_delay(random: &mut fastrand::Rng) -> Duration {
    // Whole milliseconds and a half, so that no deadline is within rounding of a frame's end.
    Duration::from_micros(random.u64(16..2000) * 1000 + 500)
}

/// Runs one frame each time that it is called.
pub type Frames = Box<dyn FnMut()>;

/// An app with only Bevy's time.
pub fn bare(set_up: impl FnOnce(&mut App)) -> Frames {
    let mut app = App::new();
    app.add_plugins(TimePlugin).insert_resource(TimeUpdateStrategy::ManualDuration(FRAME));
    set_up(&mut app);
    Box::new(move || app.update())
}

/// An app with the plugin's default settings. Any refusal ends the benchmark.
pub fn ours(set_up: impl FnOnce(&mut App)) -> Frames {
    bare(|app| {
        set_up(
            app.add_plugins(CallQueuePlugin::default()).set_error_handler(bevy_ecs::error::panic),
        );
    })
}

pub struct Race {
    pub work: &'static str,
    pub peer_name: &'static str,
    /// How much more work ours may do than the peer, in percent. It may never do less.
    pub most_extra_work: u64,
    /// Makes the peer's app, and ours.
    pub apps: fn() -> [Frames; 2],
}

impl Race {
    /// The two take turns, so that a change in the machine's load hits both. It prints the median of
    /// each one's samples, and the median of their ratios.
    pub fn run(&self) {
        let mut apps = (self.apps)();
        for app in &mut apps {
            sample(app, WARM_UP_FRAMES);
        }
        let mut done = [0; 2];
        let rounds: [[f64; 2]; SAMPLES] = std::array::from_fn(|round| {
            let mut times = [0.0; 2];
            for side in [round % 2, 1 - round % 2] {
                let (time, count) = sample(&mut apps[side], FRAMES_PER_SAMPLE);
                assert_ne!(count, 0, "nothing ran in `{}`", self.work);
                times[side] = time;
                done[side] += count;
            }
            times
        });
        let fair = done[0]..=done[0] + done[0] * self.most_extra_work / 100;
        assert!(fair.contains(&done[1]), "the two did unequal work in `{}`: {done:?}", self.work);
        let speed = median(rounds.map(|[peer, ours]| peer / ours));
        let [peer, ours] = [0, 1].map(|side| median(rounds.map(|times| times[side])));
        let Self { work, peer_name, .. } = self;
        println!("| {work} | {peer_name} | {peer:.1} µs | {ours:.1} µs | {speed:.2}x |");
    }

    /// Runs the peer's app or ours alone, for a profiler to count what `counted_frames` takes.
    pub fn run_alone(&self, is_ours: bool) {
        #[inline(never)]
        fn counted_frames(app: &mut Frames) {
            std::hint::black_box(sample(app, COUNTED_FRAMES));
        }
        let app = &mut (self.apps)()[usize::from(is_ours)];
        sample(app, WARM_UP_FRAMES);
        counted_frames(app);
    }
}

/// The microseconds that a frame took, and the work that all the frames did.
fn sample(app: &mut Frames, frames: u32) -> (f64, u64) {
    let start = Instant::now();
    (0..frames).for_each(|_| app());
    (start.elapsed().as_secs_f64() * 1e6 / f64::from(frames), DONE.take())
}

fn median(mut values: [f64; SAMPLES]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[SAMPLES / 2]
}
