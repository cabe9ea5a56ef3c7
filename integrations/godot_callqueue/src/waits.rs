//! The public ways to await Godot: its signals, its tweens and its scripts' functions.

use std::marker::PhantomData;

use callqueue::{Co, Listener};
use godot::meta::AsArg;
use godot::meta::conv::InParamTuple;
use godot::obj::WithSignals;
use godot::prelude::*;
use godot::signal::TypedSignal;

use crate::listeners::Hearing;
use crate::runtime::Runtime;

/// Lets a coroutine await a signal of Godot's, and miss none of its emits.
pub trait ListenExt {
    /// What each emit gives: the tuple of a typed signal's parameters, or a `Vec<Variant>`.
    type Arguments;

    /// Connects now, and keeps every emit until it is read, also during a pause. Call it before the
    /// `spawn`, and the coroutine also gets the emits from before its start.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*};
    /// # fn count(room: Gd<Node>) {
    /// let mut arrivals = room.signals().child_entered_tree().listen();
    /// _ = room.calls().spawn("greet", async move |_| {
    ///     while let Some((guest,)) = arrivals.next().await {
    ///         godot_print!("{guest} came in");
    ///     }
    /// });
    /// # }
    /// ```
    ///
    /// The listener does not keep the signal's object alive. Once that is freed, it gives the emits
    /// that it holds, and by the next frame `None`. Dropping it disconnects, also by the next frame.
    /// Emits beyond its [backlog](Listener::set_backlog) are lost, and the first of them is logged.
    ///
    /// The signal must be emitted on the main thread. A script on another thread can use
    /// `emit.call_deferred()`.
    ///
    /// # Panics
    ///
    /// On any thread but Godot's main one.
    #[doc(alias = "await", alias = "to_future", alias = "to_fallible_future")]
    fn listen(&self) -> Listener<Self::Arguments>;
}

impl<C: WithSignals, Ps: InParamTuple + Clone + 'static> ListenExt for TypedSignal<'_, C, Ps> {
    type Arguments = Ps;

    fn listen(&self) -> Listener<Ps> {
        listen(&self.to_untyped(), Typed(PhantomData))
    }
}

impl ListenExt for Signal {
    type Arguments = Vec<Variant>;

    fn listen(&self) -> Listener<Vec<Variant>> {
        listen(self, Untyped)
    }
}

/// The waits that Godot adds to a coroutine's [`Co`]. Unlike GDScript's `await`, they also end
/// when their object is freed.
pub trait CoExt {
    /// Waits for a `Tween`. It gives `true` if that has played to its end, also before this call, and
    /// `false` if it was killed or its node was freed.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*};
    /// # type Tween = RefCounted;
    /// async fn vanish(co: Co, fade: Gd<Tween>, mut ghost: Gd<Node2D>) {
    ///     if co.finished(fade).await {
    ///         ghost.queue_free();
    ///     }
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If `tween` is no `Tween`. The signature cannot name that class, because godot-rust has it only
    /// with its default features.
    fn finished<T: Inherits<RefCounted>>(
        &self,
        tween: Gd<T>,
    ) -> impl Future<Output = bool> + use<Self, T>;

    /// Calls a method now, and waits for its result, as GDScript's `await object.method(..)` does. So
    /// it waits if the function awaits, or returns a signal.
    ///
    /// It gives `None` if the object is freed first. Dropping the future does not stop the function.
    ///
    /// ```no_run
    /// # use {godot::prelude::*, godot_callqueue::prelude::*};
    /// async fn haggle(co: Co, dialog: Gd<Node>) -> Option<bool> {
    ///     let answer = co.call(&dialog, "ask", vslice!["Ten gold?"]).await?;
    ///     Some(answer.booleanize())
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// If the object has no such method, or the arguments do not fit it.
    fn call<T: Inherits<Object>, M: AsArg<StringName>>(
        &self,
        object: &Gd<T>,
        method: M,
        arguments: &[Variant],
    ) -> impl Future<Output = Option<Variant>> + use<Self, T, M>;
}

impl CoExt for Co {
    fn finished<T: Inherits<RefCounted>>(
        &self,
        tween: Gd<T>,
    ) -> impl Future<Output = bool> + use<T> {
        let tween = tween.upcast::<RefCounted>();
        let class = tween.get_class();
        assert!(class == "Tween", "`finished` takes a `Tween`, and was given a `{class}`");
        let signal = Signal::from_object_signal(&tween, "finished");
        let end = TweenEnd(tween.to_variant());
        let result = match end.is_over() {
            true => Pending::Known(end.has_played_all().then_some(())),
            false => Pending::Awaited(listen(&signal, end)),
        };
        async { result.get().await.is_some() }
    }

    fn call<T: Inherits<Object>, M: AsArg<StringName>>(
        &self,
        object: &Gd<T>,
        method: M,
        arguments: &[Variant],
    ) -> impl Future<Output = Option<Variant>> + use<T, M> {
        let id = object.instance_id_unchecked();
        let returned =
            Gd::<Object>::try_from_instance_id(id).map(|mut it| it.call(method, arguments));
        let result = match returned.as_ref().ok().and_then(signal_to_await) {
            Some(signal) => Pending::Awaited(listen(&signal, ResultOf(id))),
            None => Pending::Known(returned.ok()),
        };
        result.get()
    }
}

fn listen<H: Hearing>(signal: &Signal, hearing: H) -> Listener<H::Value> {
    match Runtime::start() {
        Some(runtime) => runtime.listeners.add(signal, hearing),
        None => callqueue::Signal::new().listen(),
    }
}

/// The result of a wait. `None` says that it will never come.
enum Pending<T> {
    Known(Option<T>),
    Awaited(Listener<T>),
}

impl<T> Pending<T> {
    async fn get(self) -> Option<T> {
        match self {
            Self::Known(result) => result,
            Self::Awaited(mut listener) => listener.next().await,
        }
    }
}

struct Typed<Ps>(PhantomData<Ps>);

impl<Ps: InParamTuple + Clone + 'static> Hearing for Typed<Ps> {
    type Value = Ps;

    fn convert(&self, arguments: &[&Variant]) -> Option<Ps> {
        Some(Ps::from_variant_array(arguments))
    }
}

struct Untyped;

impl Hearing for Untyped {
    type Value = Vec<Variant>;

    fn convert(&self, arguments: &[&Variant]) -> Option<Vec<Variant>> {
        Some(arguments.iter().copied().cloned().collect())
    }
}

/// A `Tween`, which has no signal for being killed.
struct TweenEnd(Variant);

impl TweenEnd {
    /// One that has just finished stays valid for another frame.
    fn is_over(&self) -> bool {
        !self.may_still_come() || (self.has_played_all() && !self.ask("is_running").booleanize())
    }

    fn has_played_all(&self) -> bool {
        self.ask("get_loops_left").to::<i64>() == 0
    }

    fn ask(&self, method: &str) -> Variant {
        self.0.call(method, &[])
    }
}

impl Hearing for TweenEnd {
    type Value = ();

    fn convert(&self, _: &[&Variant]) -> Option<()> {
        Some(())
    }

    fn may_still_come(&self) -> bool {
        self.ask("is_valid").booleanize()
    }
}

/// What GDScript's `await` would wait for, given this value.
///
/// A function that awaits returns its state. Only what it awaits may keep that alive, so that the state
/// is freed, and our listener ends, when the function can no longer go on.
fn signal_to_await(value: &Variant) -> Option<Signal> {
    if let Ok(signal) = value.try_to::<Signal>() {
        return Some(signal);
    }
    let state = value.try_to::<Gd<RefCounted>>().ok()?;
    let is_state = state.get_class() == "GDScriptFunctionState";
    is_state.then(|| Signal::from_object_signal(&state, "completed"))
}

/// The result of a method of this object, in the form that GDScript's `await` gives.
struct ResultOf(InstanceId);

impl Hearing for ResultOf {
    type Value = Variant;

    fn convert(&self, arguments: &[&Variant]) -> Option<Variant> {
        self.may_still_come().then(|| match arguments {
            [] => Variant::nil(),
            [only] => (*only).clone(),
            all => all.iter().copied().cloned().collect::<VarArray>().to_variant(),
        })
    }

    fn may_still_come(&self) -> bool {
        self.0.lookup_validity()
    }
}
