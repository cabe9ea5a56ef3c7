//! A library that leaves every kind of work waiting. Each piece notes its version when it runs.

use std::time::Duration;

use godot::prelude::*;
use godot_callqueue::prelude::*;

use crate::VERSION;

struct Library;

#[gdextension]
unsafe impl ExtensionLibrary for Library {
    fn on_stage_deinit(stage: InitStage) {
        godot_callqueue::shut_down(stage);
        if stage == InitStage::Scene {
            assert!(godot_callqueue::global().is_closed());
        }
    }
}

#[derive(GodotClass)]
#[class(tool, init, base = Node)]
struct Worker {
    base: Base<Node>,
}

#[godot_api]
impl Worker {
    #[func]
    fn start(&self, notes: Array<GString>, awaits_a_signal: bool) -> Signal {
        let note = move |what: &str| notes.clone().push(&format!("{VERSION}: {what}"));
        let [a, b, c] = [note.clone(), note.clone(), note.clone()];
        let calls = self.base().calls();
        let renamed = Signal::from_object_signal(&self.to_gd(), "renamed");
        calls.push_after(Duration::from_secs(3600), move |()| a("timer")).unwrap();
        let listen = async move |_| {
            if awaits_a_signal {
                _ = renamed.to_fallible_future::<()>().await;
            } else {
                std::future::pending::<()>().await;
            }
            b("signal");
        };
        godot_callqueue::global().spawn("listen", listen).unwrap();
        let patrol = calls.spawn("patrol", async move |co| {
            let _cleanup = co.cleanup(move |()| c("clean-up"));
            while co.now() < Duration::from_secs(3600) {
                co.phase(LATE).await;
                note("frame");
            }
        });
        godot_callqueue::awaitable(patrol.unwrap())
    }

    /// Awaits a signal, a tween and a script's function at once.
    #[func]
    fn watch(&self, signal: Signal, tween: Gd<RefCounted>, script: Gd<Object>) -> Gd<RefCounted> {
        let mut emits = signal.listen();
        let watch = self.base().calls().spawn("watch", async move |co| {
            let _waits = (co.finished(tween), co.call(&script, "frames", vslice![5]));
            while emits.next().await.is_some() {}
        });
        godot_callqueue::script_task(watch.unwrap())
    }

    #[func]
    fn defer(&self, mut notes: Array<GString>) {
        self.base().calls().push(move |()| notes.push(&format!("{VERSION}: call"))).unwrap();
    }
}
