//! Gives the test scripts the crate's API, and a few pieces of work that only Rust can write.

mod duel;
mod tasks;
mod waits;

use std::future::pending;
use std::time::Duration;

use godot::prelude::*;
use godot_callqueue::callqueue::Deferrer;
use godot_callqueue::prelude::*;
use godot_callqueue::{awaitable, global, unscaled_global};

const MAX_BYTES: usize = 4 << 20;

struct Library;

#[gdextension]
unsafe impl ExtensionLibrary for Library {
    fn on_stage_init(stage: InitStage) {
        if stage == InitStage::Scene {
            godot_callqueue::configure(|config| {
                // A stall of the machine must not cut a chain of waits short.
                config.max_bytes(MAX_BYTES).runaway_limit(20_000).runaway_time(Duration::MAX)
            });
            // There is no main loop yet.
            if godot::classes::Os::singleton()
                .get_cmdline_user_args()
                .contains("test_work_from_before_the_main_loop")
            {
                let mark = |(): &mut ()| {
                    godot::classes::Engine::singleton().set_meta("early", &true.to_variant())
                };
                global().push_after(Duration::from_millis(10), mark).unwrap();
            }
        }
    }

    fn on_stage_deinit(stage: InitStage) {
        godot_callqueue::shut_down(stage);
    }
}

/// The handle of a node, or the global one.
#[derive(GodotClass)]
#[class(no_init)]
struct Calls {
    calls: Deferrer,
}

fn run(script: &Callable) {
    script.callv(&varray![]);
}

fn seconds(seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds)
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[godot_api]
impl Calls {
    #[func]
    fn of(node: Option<Gd<Node>>) -> Gd<Self> {
        Gd::from_object(Self { calls: node.map_or_else(global, |node| node.calls()) })
    }

    #[func]
    fn unscaled(node: Option<Gd<Node>>) -> Gd<Self> {
        Gd::from_object(Self { calls: node.map_or_else(unscaled_global, |it| it.unscaled_calls()) })
    }

    #[func]
    fn is_closed_after_free() -> bool {
        let node = Node::new_alloc();
        node.calls();
        node.clone().free();
        node.calls().is_closed()
            && node.unscaled_calls().is_closed()
            && node.clear_calls().calls == 0
            && node.set_call_speed(-1.0).is_err()
    }

    #[func]
    fn clear(node: Gd<Node>) -> String {
        node.clear_calls().to_string()
    }

    #[func]
    fn set_speed(node: Gd<Node>, speed: f64) -> bool {
        node.set_call_speed(speed).is_ok()
    }

    #[func]
    fn configure_again() {
        godot_callqueue::configure(|config| config.max_bytes(1 << 20));
    }

    #[func]
    fn has_configured_limit() -> bool {
        global().memory().limit == MAX_BYTES
    }

    #[func]
    fn set_profiling(on: bool) {
        godot_callqueue::set_profiling(on);
    }

    #[func]
    fn take_profile() -> String {
        godot_callqueue::take_profile().map_or("none".into(), |profile| profile.to_string())
    }

    #[func]
    fn shut_down() {
        godot_callqueue::shut_down(InitStage::MainLoop);
    }

    /// What a library that stays in memory through a reload hears last.
    #[func]
    fn last_stage() {
        godot_callqueue::shut_down(InitStage::Core);
    }

    #[func]
    fn message_on_another_thread() -> String {
        // godot-rust's hook would call Godot from that thread.
        let hook = std::panic::take_hook();
        std::panic::set_hook(Box::new(|_| ()));
        let panic = std::thread::spawn(|| drop(global())).join().expect_err("it panics");
        std::panic::set_hook(hook);
        panic.downcast_ref::<&str>().expect("it is a literal").to_string()
    }

    #[func]
    fn is_closed(&self) -> bool {
        self.calls.is_closed()
    }

    #[func]
    fn running(&self, name: String) -> u32 {
        self.calls.running(name) as u32
    }

    #[func]
    fn push(&self, script: Callable) {
        self.calls.push(move |()| run(&script)).unwrap();
    }

    /// Calls `script` as the start of a coroutine.
    #[func]
    fn begin(&self, script: Callable) {
        self.calls.spawn("beginner", async move |_| run(&script)).unwrap();
    }

    #[func]
    fn after(&self, delay: f64, script: Callable) -> Signal {
        awaitable(self.calls.push_after(seconds(delay), move |()| run(&script)).unwrap())
    }

    #[func]
    fn sleep(&self, delay: f64, script: Callable) {
        let sleeper = self.calls.spawn("sleeper", async move |co| {
            co.sleep(seconds(delay)).await;
            run(&script);
        });
        sleeper.unwrap();
    }

    /// Restarts a coroutine that calls `script` with the delta of each "frame", "physics" or "late".
    #[func]
    fn each(&self, point: String, script: Callable) {
        let looper = self.calls.restart(point.clone(), async move |co| {
            loop {
                let delta = match &*point {
                    "physics" => co.phase(PHYSICS).await,
                    "late" => co.phase(LATE).await,
                    _ => {
                        co.next_frame().await;
                        co.delta()
                    }
                };
                script.callv(&varray![delta.as_secs_f64()]);
            }
        });
        looper.unwrap();
    }

    /// Starts a coroutine that never ends, with a clean-up and a destructor.
    #[func]
    fn hold(&self, on_cleanup: Callable, on_drop: Callable) {
        let holder = self.calls.spawn("holder", async move |co| {
            let _cleanup = co.cleanup(move |()| run(&on_cleanup));
            let _guard = OnDrop(move || _ = on_drop.is_valid().then(|| run(&on_drop)));
            pending::<()>().await;
        });
        holder.unwrap();
    }

    #[func]
    fn hold_a_bomb(&self) {
        let bomb = OnDrop(|| panic!("bad destructor"));
        self.calls.push_after(seconds(3600.0), move |()| drop(bomb)).unwrap();
    }

    /// Passes `script` whether the signal came.
    #[func]
    fn wait_for(&self, signal: Signal, script: Callable) {
        let came = signal.to_fallible_future::<()>();
        let waiter = async move |_| _ = script.callv(&varray![came.await.is_ok()]);
        self.calls.spawn("waiter", waiter).unwrap();
    }

    /// This future panics if it is polled after its signal's object has gone.
    #[func]
    fn insist_on(&self, signal: Signal) {
        self.calls.spawn("insister", async move |_| signal.to_future::<()>().await).unwrap();
    }

    /// A worker has sent a call by the time that this returns. It sets the engine's "sent".
    #[func]
    fn send_from_a_worker(&self) {
        let sender = self.calls.sender();
        let mark =
            |(): &mut ()| godot::classes::Engine::singleton().set_meta("sent", &true.to_variant());
        std::thread::spawn(move || sender.push(mark).unwrap()).join().unwrap();
    }

    #[func]
    fn defer_for_ever(&self) {
        fn again(calls: Deferrer) {
            calls.clone().push_named("again", move |()| again(calls)).unwrap();
        }
        again(self.calls.clone());
    }

    #[func]
    fn fill(&self) {
        while self.calls.push_after(seconds(3600.0), |()| ()).is_ok() {}
        while self.calls.spawn("filler", async |_| pending::<()>().await).is_ok() {}
    }

    #[func]
    fn fail_unheard(&self) {
        self.calls.spawn("loader", async |_| Err::<(), _>("no such file")).unwrap();
    }
}

/// Defers a call from each of its callbacks, while it is bound. Each call binds it again.
#[derive(GodotClass)]
#[class(base = Node)]
struct Eager {
    #[var]
    ran: Array<GString>,
    base: Base<Node>,
}

impl Eager {
    fn defer(&self, callback: &'static str) {
        let mut this = self.to_gd();
        self.base().calls().push(move |()| this.bind_mut().ran.push(callback)).unwrap();
    }
}

#[godot_api]
impl INode for Eager {
    fn init(base: Base<Node>) -> Self {
        let ran = Array::new();
        let (mut a, mut b) = (ran.clone(), ran.clone());
        let calls = base.to_init_gd().calls();
        calls.push(move |()| a.push("init")).unwrap();
        calls.spawn("born", async move |_| b.push("init's coroutine")).unwrap();
        Self { ran, base }
    }

    fn enter_tree(&mut self) {
        self.defer("enter_tree");
    }

    fn ready(&mut self) {
        self.defer("ready");
    }

    fn exit_tree(&mut self) {
        self.defer("exit_tree");
    }
}

#[godot_api]
impl Eager {
    #[func]
    fn on_signal(&mut self) {
        self.defer("signal");
        let this = self.to_gd();
        self.base().calls().push(move |()| this.bind().defer("flush")).unwrap();
    }
}

/// Its `connect` hides that of `Object` from a call by name.
#[derive(GodotClass)]
#[class(init, base = Node)]
struct Client;

#[godot_api]
impl Client {
    #[func]
    fn connect(&self, _address: String) {}
}
