//! What a reload cancels, and what it keeps.

use mlua::Result;

use crate::level::Level;

#[test]
fn a_reload_cancels_only_what_changed() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn a_function_suspended_inside_a_changed_one_is_cancelled() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn a_changed_local_cancels_the_functions_that_use_locals() -> Result<()> {
    let level = Level::new()?;
    level.reload("guard.lua", &[("BLINK_SECONDS = 0.5", "BLINK_SECONDS = 3")])?;
    assert_eq!(level.warnings(), ["reloading guard.lua cancelled `guard.lua:blink` x3"]);
    Ok(())
}

#[test]
fn a_reload_sees_through_tail_calls_local_functions_and_a_pause() -> Result<()> {
    let mut level = Level::new()?;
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
    level.engine.reload(file, source.replace("hover() wait(5)", "hover() wait(6)"))?;
    assert_eq!(level.warnings(), [format!("reloading {file} cancelled `{file}:haunt` x1")]);
    Ok(())
}

#[test]
fn a_broken_script_leaves_the_old_one_running() -> Result<()> {
    let mut level = Level::new()?;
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
