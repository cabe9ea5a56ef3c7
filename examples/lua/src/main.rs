//! A small engine whose Lua scripts run on callqueue. This file plays a level and checks what
//! happens. README.md says in which order to read the others.

mod api;
mod coroutine;
mod engine;
mod log;
mod node;
mod scene;
mod script;

use std::path::Path;
use std::time::Duration;

use mlua::{FromLuaMulti, Result};

use crate::engine::Engine;

const FRAME: Duration = Duration::from_millis(100);
const GUARDS: [&str; 3] = ["ada", "bo", "cy"];

fn main() -> Result<()> {
    macro_rules! check {
        ($($check:ident),* $(,)?) => {$(
            println!("\n== {}", stringify!($check).replace('_', " "));
            let mut level = Level::new()?;
            $check(&mut level)?;
            assert_eq!(level.warnings(), [""; 0], "no other warning is expected");
        )*};
    }
    check![
        scripts_wait_for_frames_time_and_signals,
        functions_start_and_stop_by_name,
        a_freed_node_runs_its_deferred_calls_first,
        a_reload_cancels_only_what_changed,
        a_function_suspended_inside_a_changed_one_is_cancelled,
        a_changed_local_cancels_the_functions_that_use_locals,
        a_reload_sees_through_tail_calls_local_functions_and_a_pause,
        a_broken_script_leaves_the_old_one_running,
        endless_chains_are_named_and_stopped,
        stopping_a_chain_spares_the_calls_beside_it,
        a_chain_on_many_nodes_is_stopped_on_all,
        a_burst_of_honest_work_is_not_stopped,
        errors_are_reported_with_their_line,
        fourteen_quickloads_leave_one_updater,
        an_inactive_node_is_paused,
        the_profile_names_script_functions,
    ];
    println!("\nall checks passed");
    Ok(())
}

fn scripts_wait_for_frames_time_and_signals(level: &mut Level) -> Result<()> {
    level.play(20);
    assert_eq!(level.guards::<u32>("x")?, [20; 3]);
    assert_eq!(level.guards::<u32>("laps")?, [2; 3]);

    level.run("find('bell'):defer('ring', 'the gate')")?;
    assert_eq!(level.guards::<Option<String>>("heard")?, [None, None, None]);
    level.play(1);
    assert_eq!(level.guards::<String>("heard")?, ["the gate"; 3]);

    // Whoever listens now has missed that ring.
    level.run("find('ada'):start('listen')")?;
    level.play(1);
    assert_eq!(level.guards::<u32>("running('listen')")?, [1, 0, 0]);
    Ok(())
}

fn functions_start_and_stop_by_name(level: &mut Level) -> Result<()> {
    level.run("find('ada'):start('patrol')")?;
    assert_eq!(level.eval::<u32>("find('bo'):stop('patrol')")?, 1);
    level.play(11);
    assert_eq!(level.guards::<u32>("laps")?, [2, 0, 1]);
    level.run("find('cy'):start('patrol'); find('cy'):restart('patrol')")?;
    assert_eq!(level.guards::<u32>("running('patrol')")?, [2, 0, 1]);

    // A node is known by its table, whatever the script does to its fields.
    level.run("find('ada').name = 'bo'")?;
    assert_eq!(level.eval::<u32>("find('ada'):stop('patrol')")?, 2);
    Ok(())
}

fn a_freed_node_runs_its_deferred_calls_first(level: &mut Level) -> Result<()> {
    level.run("bell, cy = find('bell'), find('cy'); bell:shatter(); cy:free(); cy:free()")?;
    // Neither the call nor the free is lost in a reload, and the call runs the new code.
    level.reload("bell.lua", &[("= shards", "= 2 * shards")])?;
    level.play(5);
    assert_eq!(level.eval::<u32>("bell.shards")?, 24);
    assert!(level.eval::<bool>("find('bell') == nil and find('cy') == nil")?);
    assert_eq!(level.eval::<(u32, u32)>("cy.x, find('ada').x")?, (1, 5));
    assert_eq!(level.eval::<String>("find('ada').heard")?, "silence");

    let error = level.run("bell:ring()").unwrap_err();
    assert!(error.to_string().contains("this node has been freed"));
    Ok(())
}

fn a_reload_cancels_only_what_changed(level: &mut Level) -> Result<()> {
    level.play(3);
    let edits = [
        ("function ready", "-- This moves every function down.\n\nfunction ready"),
        ("10 * dt", "20 * dt"),
        ("laps + 1", "laps + 2"),
        ("blinks + 1", "blinks + 100"),
    ];
    level.reload("guard.lua", &edits)?;
    let warning = "reloading guard.lua cancelled `guard.lua:patrol` x3, `guard.lua:update` x3";
    assert_eq!(level.warnings(), [warning]);

    // `blink` ends the wait that it was in, on time, and calls the new `close_eyes`.
    level.play(2);
    assert_eq!(level.guards::<u32>("blinks")?, [100; 3]);
    // `reloaded` started the new `update`, which spent one frame waiting. Nothing starts `patrol`.
    level.play(10);
    assert_eq!(level.guards::<u32>("x")?, [3 + 2 * 11; 3]);
    assert_eq!(level.guards::<u32>("laps")?, [0; 3]);
    assert_eq!(level.guards::<u32>("stop('blink')")?, [1; 3]);
    Ok(())
}

fn a_function_suspended_inside_a_changed_one_is_cancelled(level: &mut Level) -> Result<()> {
    level.run("find('bell'):start('wait_for_guard', find('ada'))")?;
    level.play(1);
    // The patrols are still those of the first version when the third arrives.
    level.reload("guard.lua", &[("function ready", "\n\n\nfunction ready")])?;
    level.reload("guard.lua", &[("wait(1)", "wait(2)")])?;
    let warning =
        "reloading guard.lua cancelled `bell.lua:wait_for_guard` x1, `guard.lua:patrol` x3";
    assert_eq!(level.warnings(), [warning]);
    level.play(30);
    assert_eq!(level.guards::<u32>("laps")?, [0; 3]);
    assert_eq!(level.guards::<u32>("running('listen')")?, [1; 3]);
    Ok(())
}

fn a_changed_local_cancels_the_functions_that_use_locals(level: &mut Level) -> Result<()> {
    level.reload("guard.lua", &[("BLINK_SECONDS = 0.5", "BLINK_SECONDS = 3")])?;
    assert_eq!(level.warnings(), ["reloading guard.lua cancelled `guard.lua:blink` x3"]);
    Ok(())
}

fn a_reload_sees_through_tail_calls_local_functions_and_a_pause(level: &mut Level) -> Result<()> {
    // Lua shortens a name of this length in its messages.
    let file = "mods/the_haunted_lighthouse/characters/upper_floors/scripts/ghost.lua";
    let source = "local function hover() wait(5) end
        function drift(self) return self:fade() end
        function fade(self) wait(5) end
        function haunt(self) self.trick() end
        function ready(self) self.trick = hover; self:start('drift'); self:start('haunt') end";
    level.engine.load(file, source)?;
    level.engine.add_node("ghost", file)?;
    level.play(1);
    level.run("find('ghost'):set_active(false)")?;

    let source = source.replace("return self:fade()", "return self:fade(1)");
    level.engine.reload(file, &source)?;
    assert_eq!(level.warnings(), [format!("reloading {file} cancelled `{file}:drift` x1")]);
    level.engine.reload(file, &source.replace("hover() wait(5)", "hover() wait(6)"))?;
    assert_eq!(level.warnings(), [format!("reloading {file} cancelled `{file}:haunt` x1")]);
    Ok(())
}

fn a_broken_script_leaves_the_old_one_running(level: &mut Level) -> Result<()> {
    level.reload("guard.lua", &[("wait(1)", "wait(1 +)")])?;
    level.expect_warning(&["guard.lua was not reloaded", "syntax error", "guard.lua:33:"]);
    // This version defines a new `rest` before it fails.
    let edits = [("wait(1)", "wait(9)"), ("function blink", "error('oops') function blink")];
    level.reload("guard.lua", &edits)?;
    level.expect_warning(&["guard.lua was not reloaded", "guard.lua:36: oops"]);
    level.play(20);
    assert_eq!(level.guards::<u32>("laps")?, [2; 3]);
    Ok(())
}

fn endless_chains_are_named_and_stopped(level: &mut Level) -> Result<()> {
    level.run("find('imp'):defer('spin')")?;
    level.play(5);
    level.expect_warning(&["`faulty.lua:spin` in `imp`", "faulty.lua:3"]);
    level.run("find('imp'):start('respawn')")?;
    level.play(5);
    level.expect_warning(&["`faulty.lua:respawn` in `imp`", "faulty.lua:7"]);
    level.run("find('imp'):defer('split')")?;
    level.play(5);
    level.expect_warning(&["`faulty.lua:split` in `imp`", "faulty.lua:38"]);
    assert!(level.engine.queue.is_empty());
    assert_eq!(level.guards::<u32>("x")?, [15; 3]);
    Ok(())
}

fn stopping_a_chain_spares_the_calls_beside_it(level: &mut Level) -> Result<()> {
    level.run("imp = find('imp'); imp:defer('ping'); imp:free()")?;
    level.play(1);
    let mut warnings = level.warnings();
    warnings.sort();
    let expected = [
        "stopped `faulty.lua:ping` in `imp` (faulty.lua:24): it runs without end",
        "stopped `faulty.lua:pong` in `imp` (faulty.lua:30): it runs without end",
    ];
    assert_eq!(warnings, expected);
    let (sent, counted) = level.eval::<(u32, u32)>("imp.sent, imp.counted")?;
    assert_eq!(sent, counted);
    Ok(())
}

fn a_chain_on_many_nodes_is_stopped_on_all(level: &mut Level) -> Result<()> {
    for number in 0..10 {
        level.engine.add_node(&format!("imp {number}"), "faulty.lua")?;
        level.run(&format!("find('imp {number}'):defer('spin')"))?;
    }
    // A runaway names only a few scopes, so this takes several frames.
    level.play(10);
    assert_eq!(level.warnings().len(), 10);
    assert!(level.engine.queue.is_empty());
    assert_eq!(level.guards::<u32>("x")?, [10; 3]);
    Ok(())
}

fn a_burst_of_honest_work_is_not_stopped(level: &mut Level) -> Result<()> {
    level.run("for _ = 1, 12000 do find('ada'):start('listen') end")?;
    level.play(1);
    level.run("find('bell'):defer('ring'); ada = find('ada')")?;
    // This counts the listeners that hear the bell.
    level.run("count = 0; getmetatable(ada).__newindex = function() count = count + 1 end")?;
    level.play(1);
    assert_eq!(level.eval::<u32>("count")?, 12_001);
    Ok(())
}

fn errors_are_reported_with_their_line(level: &mut Level) -> Result<()> {
    for (mistake, expected) in [
        ("defer('aim')", ["`faulty.lua:aim`", "faulty.lua:12: attempt to index a nil value"]),
        ("start('aim_later')", ["`faulty.lua:aim_later`", "faulty.lua:12: attempt to index"]),
        ("start('rewind')", ["negative", "faulty.lua:21:"]),
        ("defer('aim_later')", ["attempt to yield", "faulty.lua:16:"]),
    ] {
        level.run(&format!("find('imp'):{mistake}"))?;
        level.play(2);
        level.expect_warning(&[expected[0], expected[1], "`imp`"]);
    }
    assert_eq!(level.guards::<u32>("x")?, [8; 3]);
    Ok(())
}

fn fourteen_quickloads_leave_one_updater(level: &mut Level) -> Result<()> {
    level.play(5);
    let save = level.engine.quicksave()?;
    level.run("find('bell'):start('wait_for_guard', find('ada'))")?;
    for _ in 0..14 {
        level.play(3);
        level.engine.quickload(&save)?;
    }
    level.engine.frame(Duration::ZERO);
    level.play(10);
    assert_eq!(level.guards::<u32>("running('update')")?, [1; 3]);
    assert_eq!(level.guards::<u32>("x")?, [15; 3]);
    // What began after the save was cancelled, so the bell has not rung.
    assert_eq!(level.guards::<Option<String>>("heard")?, [None, None, None]);
    Ok(())
}

fn an_inactive_node_is_paused(level: &mut Level) -> Result<()> {
    level.play(4);
    level.run("find('bo'):set_active(false); find('bell'):ring('the gate')")?;
    level.play(20);
    assert_eq!(level.guards::<u32>("x")?, [24, 4, 24]);
    assert_eq!(level.guards::<u32>("running('listen')")?, [0, 1, 0]);

    // It hears the bell now, and has 0.6 seconds of its rest left.
    level.run("find('bo'):set_active(true)")?;
    level.play(5);
    assert_eq!(level.guards::<String>("heard")?, ["the gate"; 3]);
    assert_eq!(level.guards::<u32>("laps")?, [2, 0, 2]);
    level.play(1);
    assert_eq!(level.guards::<u32>("laps")?, [3, 1, 3]);
    Ok(())
}

fn the_profile_names_script_functions(level: &mut Level) -> Result<()> {
    level.engine.queue.set_profiling(true);
    level.run("find('bell'):defer('ring')")?;
    level.play(10);
    let profile = level.engine.queue.take_profile();
    println!("{profile}");
    let mut rows: Vec<_> = profile.rows.iter().map(|row| (row.name.as_str(), row.runs)).collect();
    rows.sort_unstable();
    let expected = [
        ("bell.lua:ring", 1),
        ("guard.lua:blink", 6),
        ("guard.lua:listen", 3),
        ("guard.lua:patrol", 3),
        ("guard.lua:update", 30),
    ];
    assert_eq!(rows, expected);
    Ok(())
}

/// Three guards, a bell and an imp, whose `ready` has run. No time has passed yet.
struct Level {
    engine: Engine,
}

impl Level {
    fn new() -> Result<Self> {
        let mut engine = Engine::new()?;
        for file in ["guard.lua", "bell.lua", "faulty.lua"] {
            engine.load(file, &read_script(file)?)?;
        }
        GUARDS.iter().try_for_each(|guard| engine.add_node(guard, "guard.lua"))?;
        engine.add_node("bell", "bell.lua")?;
        engine.add_node("imp", "faulty.lua")?;
        engine.frame(Duration::ZERO);
        Ok(Self { engine })
    }

    fn play(&mut self, frames: u32) {
        (0..frames).for_each(|_| self.engine.frame(FRAME));
    }

    fn run(&self, code: &str) -> Result<()> {
        self.engine.lua.load(code).exec()
    }

    fn eval<T: FromLuaMulti>(&self, expression: &str) -> Result<T> {
        self.engine.lua.load(expression).eval()
    }

    /// Reads a field of each guard, or calls a method on each.
    fn guards<T: FromLuaMulti>(&self, member: &str) -> Result<Vec<T>> {
        let operator = if member.contains('(') { ':' } else { '.' };
        let read = |guard| self.eval(&format!("find('{guard}'){operator}{member}"));
        GUARDS.into_iter().map(read).collect()
    }

    /// Reloads a file as if it had been saved with these replacements.
    fn reload(&self, file: &str, edits: &[(&str, &str)]) -> Result<()> {
        let mut source = read_script(file)?;
        for (old, new) in edits {
            assert_eq!(source.matches(old).count(), 1, "`{old}` must occur once in {file}");
            source = source.replace(old, new);
        }
        self.engine.reload(file, &source)
    }

    fn warnings(&self) -> Vec<String> {
        log::take(&self.engine.lua)
    }

    /// Asserts that there has been exactly one warning, and that it has all of these parts.
    #[track_caller]
    fn expect_warning(&self, parts: &[&str]) {
        let warnings = self.warnings();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(parts.iter().all(|part| warnings[0].contains(part)), "{parts:?}: {warnings:?}");
    }
}

fn read_script(file: &str) -> std::io::Result<String> {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(file))
}
