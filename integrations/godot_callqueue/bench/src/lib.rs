//! The contestants that are written in Rust. godot/bench.gd has the others, and times them all.

use std::time::Duration;

use godot::prelude::*;
use godot::task::TaskHandle;
use godot_callqueue::prelude::*;

struct Bench;

#[gdextension]
unsafe impl ExtensionLibrary for Bench {
    fn on_stage_deinit(stage: InitStage) {
        godot_callqueue::shut_down(stage);
    }
}

#[derive(GodotClass)]
#[class(init, base = Node)]
struct Counter {
    #[var]
    count: i64,
    task: Option<TaskHandle>,
    base: Base<Node>,
}

#[godot_api]
impl INode for Counter {
    fn exit_tree(&mut self) {
        if let Some(task) = self.task.take() {
            task.cancel();
        }
    }
}

#[godot_api]
impl Counter {
    #[func]
    fn count_frames_with_godot_rust(&mut self) {
        let (mut this, tree) = (self.to_gd(), self.base().get_tree());
        self.task = Some(godot::task::spawn(async move {
            loop {
                tree.signals().process_frame().to_future().await;
                this.bind_mut().count += 1;
            }
        }));
    }

    #[func]
    fn count_frames(&self) {
        let mut this = self.to_gd();
        let counting = self.base().calls().spawn("count", async move |co| {
            loop {
                co.next_frame().await;
                this.bind_mut().count += 1;
            }
        });
        counting.unwrap();
    }

    #[func]
    fn count_rings_with_godot_rust(&mut self, bell: Gd<Bell>) {
        let mut this = self.to_gd();
        self.task = Some(godot::task::spawn(async move {
            while let Ok((times,)) = bell.signals().rang().to_fallible_future().await {
                this.bind_mut().count += times;
            }
        }));
    }

    #[func]
    fn count_rings(&self, bell: Gd<Bell>) {
        let (mut this, mut rings) = (self.to_gd(), bell.signals().rang().listen());
        let counting = self.base().calls().spawn("count", async move |_| {
            while let Some((times,)) = rings.next().await {
                this.bind_mut().count += times;
            }
        });
        counting.unwrap();
    }

    #[func]
    fn count_waits(&self, seconds: f64) {
        let mut this = self.to_gd();
        let counting = self.base().calls().spawn("count", async move |co| {
            loop {
                co.sleep(Duration::from_secs_f64(seconds)).await;
                this.bind_mut().count += 1;
            }
        });
        counting.unwrap();
    }
}

#[derive(GodotClass)]
#[class(init, base = Node)]
struct Bell {
    base: Base<Node>,
}

#[godot_api]
impl Bell {
    #[signal]
    fn rang(times: i64);
}

/// Defers one call for each entry of its list, in each frame.
#[derive(GodotClass)]
#[class(no_init, base = Node)]
struct Deferring {
    counters: Vec<Gd<Counter>>,
    way: Way,
}

#[derive(GodotConvert, Clone, Copy, Debug)]
#[godot(via = GString)]
enum Way {
    GodotRust,
    Callqueue,
    /// Clones and binds the node as the others do, but at once. No queue can be faster.
    AtOnce,
}

#[godot_api]
impl INode for Deferring {
    fn process(&mut self, _delta: f64) {
        for counter in &mut self.counters {
            match self.way {
                Way::GodotRust => counter.run_deferred(|this: &mut Counter| this.count += 1),
                Way::Callqueue => {
                    let mut this = counter.clone();
                    counter.calls().push(move |()| this.bind_mut().count += 1).unwrap();
                }
                Way::AtOnce => counter.clone().bind_mut().count += 1,
            }
        }
    }
}

#[godot_api]
impl Deferring {
    #[func]
    fn to(counters: VarArray, way: Way) -> Gd<Self> {
        let counters = counters.iter_shared().map(|counter| counter.to()).collect();
        Gd::from_object(Self { counters, way })
    }

    /// Takes the queue out of the frame until its next use, so that no rival pays for it.
    #[func]
    fn reset_callqueue() {
        godot_callqueue::shut_down(InitStage::Core);
    }
}
