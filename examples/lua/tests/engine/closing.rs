//! A function's `<close>` variables are closed once, however it ends.

use mlua::Result;

use crate::level::Level;

const DOOR: &str = "
    function hold(self, after, on_close)
      self.log = (self.log or '') .. 'open '
      local _ <close> = setmetatable({}, { __close = function()
        self.log = self.log .. 'shut '
        self:emit('shut')
        if on_close then on_close() end
      end })
      wait(1)
      if after then after() end
    end";

fn held_open(arguments: &str) -> Result<Level> {
    let mut level = Level::new()?;
    level.add("door", DOOR)?;
    level.run(&format!("door:start('hold', {arguments})"))?;
    level.play(1);
    assert_eq!(level.eval::<String>("door.log")?, "open ");
    Ok(level)
}

#[test]
fn a_return_a_stop_a_restart_and_a_free_each_close_it() -> Result<()> {
    for (end, log) in [
        ("", "open shut "),
        ("door:stop('hold')", "open shut "),
        ("door:set_active(false); door:stop('hold')", "open shut "),
        ("door:restart('hold')", "open shut open shut "),
        ("door:free()", "open shut "),
    ] {
        let mut level = held_open("nil")?;
        level.run(end)?;
        level.play(20);
        assert_eq!(level.eval::<String>("door.log")?, log, "{end}");
    }
    Ok(())
}

#[test]
fn a_reload_closes_what_it_cancels() -> Result<()> {
    let mut level = held_open("nil")?;
    level.engine.reload("door.lua", DOOR.replace("wait(1)", "wait(2)"))?;
    level.expect_warning(&["cancelled `door.lua:hold` x1"]);
    level.play(1);
    assert_eq!(level.eval::<String>("door.log")?, "open shut ");
    Ok(())
}

#[test]
fn a_quickload_closes_before_it_restores() -> Result<()> {
    let mut level = held_open("nil, function() closed = true end")?;
    level.engine.quickload(&level.engine.quicksave()?)?;
    level.play(1);
    assert_eq!(level.eval::<(String, bool)>("door.log, closed")?, ("open ".into(), true));
    Ok(())
}

#[test]
fn an_error_closes_it_and_no_error_is_lost() -> Result<()> {
    let (jam, creak) = ("function() error('jam') end", "function() error('creak') end");
    for (arguments, end, parts) in [
        (jam.to_string(), "", &["`door.lua:hold`", "jam"][..]),
        (format!("{jam}, {creak}"), "", &["jam", "creak"]),
        (format!("nil, {creak}"), "door:stop('hold')", &["<close> handler failed", "creak"]),
        ("nil, wait_frame".into(), "door:stop('hold')", &["attempt to yield"]),
    ] {
        let mut level = held_open(&arguments)?;
        level.run(end)?;
        level.play(20);
        level.expect_warning(parts);
        assert_eq!(level.eval::<String>("door.log")?, "open shut ");
    }
    Ok(())
}
