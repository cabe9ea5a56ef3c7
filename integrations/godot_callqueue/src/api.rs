//! The public functions.

use callqueue::{CallQueue, Cancelled, Config, Deferrer, InvalidTimeScale, Profile, Task};
use godot::builtin::{Signal, Variant};
use godot::classes::{Node, RefCounted};
use godot::global::godot_error;
use godot::init::InitStage;
use godot::obj::{Gd, Inherits};

use crate::awaitable::Awaitable;
use crate::receipt::{Receipt, TaskScript};
use crate::runtime::{self, Runtime};

/// Gives every node work of its own. Inside a class, write `self.base().calls()`.
///
/// A node's work is paused while the node is outside the tree or cannot process, and ends when the
/// node is freed.
///
/// # Panics
///
/// Each method panics on any thread but Godot's main one. Give other threads a
/// [`Sender`](callqueue::Sender).
pub trait CallsExt {
    /// The handle that queues this node's calls, timers and coroutines.
    ///
    /// It works in any callback, also while the node is bound, and does not change the tree. The
    /// handle is closed if the node has been freed, or after [`shut_down`].
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*, std::time::Duration};
    /// # fn light(mut bomb: Gd<Node2D>) {
    /// _ = bomb.calls().push_after(Duration::from_secs(3), move |_| bomb.queue_free());
    /// # }
    /// ```
    #[doc(alias = "call_deferred", alias = "create_timer", alias = "create_tween")]
    fn calls(&self) -> Deferrer;

    /// Like [`calls`](Self::calls), for work whose time ignores `Engine.time_scale`, also at 0, and
    /// the node's [speed](Self::set_call_speed). It still pauses and ends with the node.
    ///
    /// Each frame gives it the delta that `_process` would get at a scale of 1. So it follows
    /// `--fixed-fps` and the movie maker, and not the wall clock.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*, std::time::Duration};
    /// # fn show(mut toast: Gd<Node2D>) {
    /// _ = toast.unscaled_calls().push_after(Duration::from_secs(2), move |_| toast.hide());
    /// # }
    /// ```
    #[doc(alias = "ignore_time_scale")]
    fn unscaled_calls(&self) -> Deferrer;

    /// Cancels this node's work, scaled or not, but not that of its children.
    ///
    /// Clean-ups run in the next flush, and would undo what you set straight after this. So set that in
    /// a `push`, which comes after them.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*};
    /// # fn return_to_pool(mut bullet: Gd<Node2D>) {
    /// bullet.clear_calls();
    /// _ = bullet.calls().push(move |_| bullet.set_modulate(Color::TRANSPARENT_WHITE));
    /// # }
    /// ```
    fn clear_calls(&self) -> Cancelled;

    /// Makes this node's time pass `speed` times as fast as the engine's, from the next frame on.
    /// Its children keep their own speed.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*};
    /// # fn chill(orc: Gd<Node2D>) {
    /// orc.set_call_speed(0.5).unwrap();
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// If `speed` is negative, infinite or NaN.
    #[doc(alias = "time_scale")]
    fn set_call_speed(&self, speed: f64) -> Result<(), InvalidTimeScale>;
}

impl<T: Inherits<Node>> CallsExt for Gd<T> {
    fn calls(&self) -> Deferrer {
        Runtime::known_calls(self.instance_id_unchecked()).unwrap_or_else(|| {
            let scopes = Runtime::start().and_then(|runtime| runtime.scopes_of(self));
            scopes.map_or_else(closed, |scopes| scopes.scaled.deferrer())
        })
    }

    fn unscaled_calls(&self) -> Deferrer {
        let scopes = Runtime::start().and_then(|runtime| runtime.scopes_of(self));
        scopes.map_or_else(closed, |scopes| scopes.unscaled())
    }

    fn clear_calls(&self) -> Cancelled {
        let scopes = Runtime::start().and_then(|runtime| runtime.scopes_of(self));
        scopes.map(|scopes| scopes.scaled.clear()).unwrap_or_default()
    }

    fn set_call_speed(&self, speed: f64) -> Result<(), InvalidTimeScale> {
        match Runtime::start().and_then(|runtime| runtime.scopes_of(self)) {
            Some(scopes) => scopes.scaled.set_time_scale(speed),
            // A bad speed is an error even where nothing is left to slow down.
            None => CallQueue::<()>::new().set_time_scale(speed),
        }
    }
}

/// A handle whose queue is gone.
#[cold]
fn closed() -> Deferrer {
    CallQueue::new().deferrer()
}

/// The handle for work that no node owns, and that no pause holds.
///
/// It is closed before `InitStage::Scene`, and after [`shut_down`].
///
/// ```no_run
/// # use {godot::prelude::*, std::time::Duration};
/// _ = godot_callqueue::global().spawn("autosave", async |co| loop {
///     co.sleep(Duration::from_secs(60)).await;
///     godot_print!("saving");
/// });
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn global() -> Deferrer {
    Runtime::start().map_or_else(closed, |runtime| runtime.global.scaled.deferrer())
}

/// Like [`global`], for work whose time ignores `Engine.time_scale`, as that of
/// [`unscaled_calls`](CallsExt::unscaled_calls) does.
///
/// ```no_run
/// # use {godot::classes::Engine, godot::prelude::*, std::time::Duration};
/// _ = godot_callqueue::unscaled_global().restart("hit stop", async |co| {
///     Engine::singleton().set_time_scale(0.0);
///     let _go_on = co.cleanup(|_| Engine::singleton().set_time_scale(1.0));
///     co.sleep(Duration::from_millis(100)).await;
/// });
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn unscaled_global() -> Deferrer {
    Runtime::start().map_or_else(closed, |runtime| runtime.global.unscaled())
}

/// Lets GDScript `await` a coroutine or a timer.
///
/// The signal is emitted once, and never before this has returned. It gives the task's value, with
/// `true` for `()`. It gives `null` after `None`, an `Err` (which is logged), a cancel, a panic or a
/// reload. At quit the script is not resumed.
///
/// The script must await the signal at once. For one that does so later, use [`script_task`].
///
/// ```no_run
/// # use {godot::prelude::*, godot_callqueue::prelude::*, std::time::Duration};
/// # #[derive(GodotClass)] #[class(init, base = Node)] struct Chest { base: Base<Node> }
/// #[godot_api]
/// impl Chest {
///     /// In GDScript: `var gold = await chest.open()`.
///     #[func]
///     fn open(&self) -> Signal {
///         let opening = self.base().calls().spawn("open", async |co| {
///             co.sleep(Duration::from_secs(1)).await;
///             25
///         });
///         godot_callqueue::awaitable(opening.unwrap())
///     }
/// }
/// # fn main() {}
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
#[doc(alias = "await")]
pub fn awaitable<T: Awaitable>(task: Task<T>) -> Signal {
    match Runtime::start() {
        Some(runtime) => runtime.awaited.add_as_signal(task),
        None => {
            let receipt = Receipt::plain();
            receipt.give_later(Variant::nil());
            receipt.signal()
        }
    }
}

/// Gives GDScript an object for a coroutine or a timer, which it can await later, or cancel.
///
/// | In GDScript | What it does |
/// |---|---|
/// | `await task.wait()` | Gives what [`awaitable`] would, also after the end, and any number of times. |
/// | `task.cancel()` | Cancels the work, and says whether there was any left to cancel. |
/// | `task.is_done()` | Says whether the work has ended, in any way. |
///
/// The work goes on if the script lets go of the object. A reload ends the work, and the object then
/// still answers.
///
/// ```no_run
/// # use {godot::prelude::*, godot_callqueue::prelude::*, std::time::Duration};
/// # #[derive(GodotClass)] #[class(init, base = Node)] struct Oven { base: Base<Node> }
/// #[godot_api]
/// impl Oven {
///     /// In GDScript: `var bread = oven.bake()`, and later `await bread.wait()`.
///     #[func]
///     fn bake(&self) -> Gd<RefCounted> {
///         let baking = self.base().calls().spawn("bake", async |co| {
///             co.sleep(Duration::from_secs(30)).await;
///         });
///         godot_callqueue::script_task(baking.unwrap())
///     }
/// }
/// # fn main() {}
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn script_task<T: Awaitable>(task: Task<T>) -> Gd<RefCounted> {
    match Runtime::start() {
        Some(runtime) => runtime.awaited.add_as_object(task),
        None => TaskScript::default().receipt().object(),
    }
}

/// Changes the queue's settings. Call it in `on_stage_init` at `InitStage::Scene`, before the queue's
/// first use. A later call changes nothing, and logs an error.
///
/// The crate sets `on_wake` itself.
///
/// ```no_run
/// godot_callqueue::configure(|config| config.max_bytes(128 << 20));
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn configure(change: impl FnOnce(Config) -> Config) {
    if !runtime::configure(change) {
        godot_error!(
            "godot_callqueue::configure changed nothing, because the queue is in use already; \
             call it in `on_stage_init`, at `InitStage::Scene`"
        );
    }
}

/// Starts or stops timing each call and resume, from the next flush on. See [`take_profile`].
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn set_profiling(on: bool) {
    if let Some(runtime) = Runtime::start() {
        runtime.flusher.set_profiling(on);
    }
}

/// The time of all that ran while profiling was on, by name. The next profile starts afresh.
///
/// It gives `None` inside a call or a coroutine, and after [`shut_down`].
///
/// ```no_run
/// # use godot::prelude::*;
/// godot_callqueue::set_profiling(true);
/// // Some frames later, in `process`:
/// if let Some(profile) = godot_callqueue::take_profile() {
///     godot_print!("{profile}");
/// }
/// ```
///
/// # Panics
///
/// On any thread but Godot's main one.
pub fn take_profile() -> Option<Profile> {
    Runtime::start()?.flusher.take_profile()
}

/// Ends all work before the library is unloaded. Pass it every stage from `on_stage_deinit`.
///
/// On a reload it runs the clean-ups, and logs one warning that names the cancelled coroutines. At
/// quit it drops the clean-ups unrun, resumes no script, and prints nothing.
///
/// ```no_run
/// # use godot::prelude::*;
/// struct Game;
///
/// #[gdextension]
/// unsafe impl ExtensionLibrary for Game {
///     fn on_stage_deinit(stage: InitStage) {
///         godot_callqueue::shut_down(stage);
///     }
/// }
/// # fn main() {}
/// ```
pub fn shut_down(stage: InitStage) {
    runtime::stop();
    // This is the last stage. A library that is loaded again may find its thread-locals as they were.
    if stage == InitStage::Core {
        runtime::reset();
    }
}
