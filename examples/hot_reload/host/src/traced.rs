//! Lets the plugin flush, and prints what the host's subscriber gets.
//!
//! The plugin has its own copy of tracing's globals, where no subscriber is set.

use std::fmt::Debug;

use callqueue::{CallQueue, Config};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use world::World;

use crate::plugin::{Plugin, Result};

struct Printer;

fn print_field(field: &Field, value: &dyn Debug) {
    print!(" {field}={value:?}");
}

impl Subscriber for Printer {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        print!("span {}", span.metadata().name());
        span.record(&mut print_field);
        println!();
        Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        print!("event");
        event.record(&mut print_field);
        println!();
    }

    fn enter(&self, _: &Id) {
        println!("enter");
    }

    fn exit(&self, _: &Id) {
        println!("exit");
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

pub fn run() -> Result<()> {
    tracing::subscriber::set_global_default(Printer)?;
    let mut queue = CallQueue::with_config(Config::new().runaway_limit(1));
    // This gives each resume a span too.
    queue.set_profiling(true);
    let (script, mut world) = (queue.scope("script"), World::default());

    let plugin = Plugin::build_and_load(1, true)?;
    (plugin.entry_points()?.run_away)(&mut queue, &script, &mut world);
    script.close();
    plugin.unload()?;

    // This visits every span and event that tracing knows, so none may lie in the plugin.
    tracing::callsite::rebuild_interest_cache();
    Ok(())
}
