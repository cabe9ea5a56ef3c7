//! Splits Godot's delta into the time that has passed and the time scale.
//!
//! Godot gives an extension only their product, which is zero in a hit stop. `Engine.time_scale` does
//! not help: it may have been set since the frame began. But all of a frame's unscaled time goes into
//! physics steps and the fraction of one that is left over, and Godot shows both.

use std::cell::Cell;
use std::time::Duration;

use godot::classes::Engine;
use godot::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) unscaled: Duration,
    /// Finite and not negative. Under a negative `Engine.time_scale`, scaled time stands still.
    pub(crate) scale: f64,
}

pub(crate) struct Steps {
    engine: Gd<Engine>,
    /// As of the last frame: the count of physics steps, and the seconds that were left over.
    reading: Cell<(u64, f64)>,
    scale: Cell<f64>,
}

impl Steps {
    pub(crate) fn new() -> Self {
        let steps =
            Self { engine: Engine::singleton(), reading: Cell::default(), scale: Cell::new(1.0) };
        steps.measure();
        steps
    }

    pub(crate) fn physics(&self, delta: f64) -> Step {
        self.split(delta, self.physics_step())
    }

    /// Call it once in each frame.
    pub(crate) fn process(&self, delta: f64) -> Step {
        // If the first use came in this frame's last physics step, there is nothing to measure yet.
        let measured = Some(self.measure()).filter(|&seconds| seconds > 0.0);
        self.split(delta, measured.unwrap_or_else(|| self.physics_step()))
    }

    /// The unscaled seconds since the last reading.
    fn measure(&self) -> f64 {
        let step = self.physics_step();
        let count = self.engine.get_physics_frames();
        let left_over = self.engine.get_physics_interpolation_fraction() * step;
        let (old_count, old_left_over) = self.reading.replace((count, left_over));
        (count - old_count) as f64 * step + (left_over - old_left_over)
    }

    fn physics_step(&self) -> f64 {
        1.0 / f64::from(self.engine.get_physics_ticks_per_second())
    }

    /// The product is `delta`, whatever the error of `unscaled` is.
    fn split(&self, delta: f64, unscaled: f64) -> Step {
        let ratio = Some(delta / unscaled).filter(|it| it.is_finite() && *it > 0.0).unwrap_or(0.0);
        // A change of scale visits every scope, so rounding must not cause one in each frame.
        let fits = |scale: &f64| (scale - ratio).abs() <= ratio * 1e-9;
        if !fits(&self.scale.get()) {
            self.scale.set(Some(self.engine.get_time_scale()).filter(fits).unwrap_or(ratio));
        }
        let scale = self.scale.get();
        let seconds = if scale > 0.0 { delta / scale } else { unscaled };
        Step { unscaled: Duration::from_secs_f64(seconds), scale }
    }
}
