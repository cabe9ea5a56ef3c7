//! Errors and endless chains in scripts.

use std::time::Duration;

use callqueue::Config;
use mlua::Result;

use crate::level::Level;

/// A count ends an endless chain sooner than the default of two seconds, and always at the same call.
fn impatient() -> Config {
    Config::new().runaway_limit(10_000).runaway_time(Duration::MAX)
}

#[test]
fn the_default_queue_stops_an_endless_chain() -> Result<()> {
    let mut level = Level::new()?;
    level.run("find('imp'):defer('spin')")?;
    level.play(2);
    level.expect_warning(&["stopped `faulty.lua:spin` in `imp`"]);
    Ok(())
}

#[test]
fn a_chain_that_fills_the_queue_is_stopped_without_a_flood_of_warnings() -> Result<()> {
    let mut level = Level::with_config(impatient().max_bytes(256 << 10))?;
    level.run("find('imp'):defer('split')")?;
    level.play(2);
    let warnings = level.warnings();
    assert!(warnings.len() < 10 && warnings[0].contains("failed"), "{:#?}", &warnings[..6]);
    assert!(warnings.last().unwrap().contains("stopped `faulty.lua:split`"));
    assert_eq!(level.guards::<u32>("x")?, [2; 3]);
    Ok(())
}

#[test]
fn endless_chains_are_named_and_stopped() -> Result<()> {
    let mut level = Level::with_config(impatient())?;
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

#[test]
fn stopping_a_chain_spares_the_calls_beside_it() -> Result<()> {
    let mut level = Level::with_config(impatient())?;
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

#[test]
fn a_chain_on_many_nodes_is_stopped_on_all() -> Result<()> {
    let mut level = Level::with_config(impatient())?;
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

#[test]
fn a_burst_of_honest_work_is_not_stopped() -> Result<()> {
    // How long it takes depends on the machine.
    let mut level = Level::with_config(Config::new().runaway_time(Duration::MAX))?;
    level.run("for _ = 1, 30000 do find('ada'):start('listen') end")?;
    level.play(1);
    level.run("find('bell'):defer('ring'); ada = find('ada')")?;
    // This counts the listeners that hear the bell.
    level.run("count = 0; getmetatable(ada).__newindex = function() count = count + 1 end")?;
    level.play(1);
    assert_eq!(level.eval::<u32>("count")?, 30_001);
    Ok(())
}

#[test]
fn errors_are_reported_with_their_line() -> Result<()> {
    let mut level = Level::new()?;
    for (mistake, expected) in [
        ("defer('aim')", ["`faulty.lua:aim`", "faulty.lua:12: attempt to index a nil value"]),
        ("start('aim_later')", ["`faulty.lua:aim_later`", "faulty.lua:12: attempt to index"]),
        ("start('dither')", ["NaN", "faulty.lua:21:"]),
        ("defer('aim_later')", ["attempt to yield", "faulty.lua:16:"]),
    ] {
        level.run(&format!("find('imp'):{mistake}"))?;
        level.play(2);
        level.expect_warning(&[expected[0], expected[1], "`imp`"]);
    }
    assert_eq!(level.guards::<u32>("x")?, [8; 3]);
    Ok(())
}
