//! The object through which a script gets a task's result.

use std::cell::OnceCell;

use godot::classes::GDScript;
use godot::prelude::*;

/// receipt.gd declares it too.
const SIGNAL: &str = "completed";

pub(crate) struct Receipt {
    object: Gd<RefCounted>,
    has_script: bool,
}

/// Gives a receipt its methods. A class in Rust would need a global name, which two extensions cannot
/// share, and its objects would not outlive a reload.
#[derive(Default)]
pub(crate) struct TaskScript(OnceCell<Gd<GDScript>>);

impl TaskScript {
    /// It has the result `null`, until it is linked.
    pub(crate) fn receipt(&self) -> Receipt {
        let script = self.0.get_or_init(|| {
            let mut script = GDScript::new_gd();
            script.set_source_code(include_str!("receipt.gd"));
            script.reload();
            script
        });
        Receipt { object: script.clone().instantiate(&[]).to(), has_script: true }
    }
}

impl Receipt {
    /// One that has only the signal.
    pub(crate) fn plain() -> Self {
        let mut object = RefCounted::new_gd();
        object.add_user_signal(SIGNAL);
        Self { object, has_script: false }
    }

    pub(crate) fn id(&self) -> InstanceId {
        self.object.instance_id()
    }

    pub(crate) fn object(&self) -> Gd<RefCounted> {
        self.object.clone()
    }

    pub(crate) fn signal(&self) -> Signal {
        Signal::from_object_signal(&self.object, SIGNAL)
    }

    /// Lets the script reach the task, until `unlink` or a result.
    pub(crate) fn link(
        &self,
        cancel: impl Fn() -> bool + 'static,
        is_finished: impl Fn() -> bool + 'static,
    ) {
        let cancel = Callable::from_fn("cancel", move |_| cancel());
        let is_finished = Callable::from_fn("is_done", move |_| is_finished());
        self.object().call("_link", vslice![cancel, is_finished]);
    }

    /// Takes our code out of the object.
    pub(crate) fn unlink(&self) {
        self.set_result(&Variant::nil());
    }

    pub(crate) fn give(&self, value: Variant) {
        self.set_result(&value);
        self.object().emit_signal(SIGNAL, &[value]);
    }

    /// Emits among Godot's next deferred calls, and needs none of our code then.
    pub(crate) fn give_later(&self, value: Variant) {
        self.set_result(&value);
        // The last argument only keeps the object alive.
        let emit = self.object.callable("emit_signal").unbind(1);
        emit.call_deferred(vslice![SIGNAL, value, self.object]);
    }

    fn set_result(&self, value: &Variant) {
        if self.has_script {
            self.object().call("_set_result", std::slice::from_ref(value));
        }
    }
}
