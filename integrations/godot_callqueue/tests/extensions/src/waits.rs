//! Coroutines that await Godot's signals, tweens and functions.

use godot::prelude::*;
use godot_callqueue::prelude::*;

use crate::Calls;

/// What a script gets in place of a `None`.
const NONE: &str = "None";

fn give(script: &Callable, value: Option<impl ToGodot>) {
    script.call(&[value.map_or(NONE.to_variant(), |value| value.to_variant())]);
}

#[godot_api(secondary)]
impl Calls {
    /// Passes `script` an array for each emit, and then "None".
    #[func]
    fn listen(&self, signal: Signal, script: Callable) {
        self.pass_on(signal.listen(), script, |all| VarArray::from_iter(all).to_variant());
    }

    /// Like `listen`, for a listener that holds only `backlog` emits.
    #[func]
    fn listen_to_few(&self, signal: Signal, backlog: u32, script: Callable) {
        let mut heard = signal.listen();
        heard.set_backlog(backlog as usize);
        self.pass_on(heard, script, |all| all[0].clone());
    }

    /// Passes `script` the damage of each hit, and then "None".
    #[func]
    fn listen_to_hits(&self, target: Gd<Target>, script: Callable) {
        self.pass_on(target.signals().hit().listen(), script, |(damage, _)| damage.to_variant());
    }

    /// Passes `script` what `finished` gives.
    #[func]
    fn finished(&self, tween: Gd<RefCounted>, script: Callable) {
        let waiter = async move |co: Co| give(&script, Some(co.finished(tween.clone()).await));
        self.calls.spawn("tweener", waiter).unwrap();
    }

    /// Passes `script` what `call` gives.
    #[func]
    fn ask(&self, object: Gd<Object>, method: StringName, arguments: VarArray, script: Callable) {
        let asker = self.calls.spawn("asker", async move |co| {
            let answer = co.call(&object, &method, &Vec::from_iter(arguments.iter_shared()));
            drop(object);
            give(&script, answer.await);
        });
        asker.unwrap();
    }
}

impl Calls {
    fn pass_on<T: 'static>(
        &self,
        mut heard: Listener<T>,
        script: Callable,
        pack: fn(T) -> Variant,
    ) {
        let listening = self.calls.spawn("listener", async move |_| {
            while let Some(value) = heard.next().await {
                give(&script, Some(pack(value)));
            }
            give(&script, None::<Variant>);
        });
        listening.unwrap();
    }
}

#[derive(GodotClass)]
#[class(init, base = Node)]
struct Target {
    base: Base<Node>,
}

#[godot_api]
impl Target {
    #[signal]
    fn hit(damage: i64, by: GString);

    /// Listens and emits while it is bound, and gives what it has heard.
    #[func]
    fn hit_itself(&mut self, damage: i64) -> i64 {
        let mut hits = self.signals().hit().listen();
        self.signals().hit().emit(damage, "itself");
        hits.try_next().map_or(0, |(damage, _)| damage)
    }
}
