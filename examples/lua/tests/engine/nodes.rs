//! What scripts can do.

use std::time::Duration;

use mlua::Result;

use crate::level::Level;

#[test]
fn scripts_wait_for_frames_time_and_signals() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn functions_start_and_stop_by_name() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn a_freed_node_runs_its_deferred_calls_first() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn fourteen_quickloads_leave_one_updater() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn an_inactive_node_is_paused() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn the_profile_names_script_functions() -> Result<()> {
    let mut level = Level::new()?;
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

#[test]
fn a_negative_wait_takes_a_frame_and_a_huge_one_never_ends() -> Result<()> {
    let mut level = Level::new()?;
    level.add("cat", "function nap(self, seconds) wait(seconds) end")?;
    level.run(
        "for _, s in ipairs{-0.001, -math.huge, 1e30, math.huge} do cat:start('nap', s) end",
    )?;
    level.play(1);
    assert_eq!(level.eval::<u32>("cat:running('nap')")?, 4);
    level.play(1);
    assert_eq!(level.eval::<u32>("cat:running('nap')")?, 2);
    level.engine.frame(Duration::from_secs(1 << 32));
    assert_eq!(level.eval::<u32>("cat:running('nap')")?, 2);
    Ok(())
}

#[test]
fn a_script_cannot_reach_luas_own_coroutines() -> Result<()> {
    let level = Level::new()?;
    assert!(level.eval::<bool>("coroutine == nil and package.loaded.coroutine == nil")?);
    let error = level.run("require 'coroutine'").unwrap_err();
    assert!(error.to_string().contains("module 'coroutine' not found"), "{error}");
    Ok(())
}
