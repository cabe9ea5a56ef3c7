//! Scripts as people and their editors save them.

use std::fs;

use mlua::Result;

use crate::level::{Level, path_of};

/// The guard's script, saved in ways that leave its code the same.
fn variants() -> Result<Vec<(&'static str, Vec<u8>)>> {
    let clean = fs::read_to_string(path_of("guard.lua"))?;
    let text = [
        ("unchanged", clean.clone()),
        ("CRLF", clean.replace('\n', "\r\n")),
        ("CR", clean.replace('\n', "\r")),
        ("BOM", format!("\u{feff}{clean}")),
        ("#!", format!("#!/usr/bin/env lua\n{clean}")),
        ("trailing spaces", clean.replace('\n', " \t\n")),
        ("no last newline", clean.trim_end().into()),
        ("tabs", clean.replace("  ", "\t")),
        ("blank lines", clean.replace('\n', "\n\n")),
        ("comments", clean.replace('\n', " --[[ end ]] --'\n")),
        ("formatted", clean.replace('"', "'").replace("(self)", "(\n  self\n)")),
        ("all of Windows", format!("\u{feff}#!lua\n{}", clean.trim_end()).replace('\n', " \r\n")),
    ];
    let latin_1 = ("Latin-1", [b"-- Caf\xe9\n", clean.as_bytes()].concat());
    Ok(text.into_iter().map(|(how, text)| (how, text.into_bytes())).chain([latin_1]).collect())
}

#[test]
fn a_reload_of_the_same_code_cancels_nothing_however_it_is_saved() -> Result<()> {
    for (how, source) in variants()? {
        let mut level = Level::new()?;
        level.play(5);
        level.engine.reload("guard.lua", source)?;
        level.play(5);
        assert_eq!(level.warnings(), [""; 0], "{how}");
        assert_eq!(level.guards::<u32>("laps")?, [1; 3], "{how}");
    }
    Ok(())
}

#[test]
fn each_way_of_saving_loads_and_an_edit_to_it_is_still_seen() -> Result<()> {
    for (how, source) in variants()? {
        let mut level = Level::new()?;
        level.engine.load("saved.lua", &source)?;
        level.engine.add_node("dee", "saved.lua")?;
        level.play(11);
        assert_eq!(level.eval::<(u32, u32)>("find('dee').x, find('dee').laps")?, (10, 1), "{how}");

        let mut edited = source.clone();
        edited[source.windows(7).position(|text| text == b"wait(1)").unwrap() + 5] = b'2';
        level.engine.reload("saved.lua", edited)?;
        assert_eq!(
            level.warnings(),
            ["reloading saved.lua cancelled `saved.lua:patrol` x1"],
            "{how}"
        );
    }
    Ok(())
}

#[test]
fn spaces_in_a_string_are_code_but_its_line_ends_are_not() -> Result<()> {
    let mut level = Level::new()?;
    let source = "function ready(self) self:start('speak') end
                  function speak(self) wait(1); self.said = [[one\ntwo]] end";
    level.add("poet", source)?;
    level.engine.reload("poet.lua", source.replace('\n', "\r\n"))?;
    assert_eq!(level.warnings(), [""; 0]);
    level.engine.reload("poet.lua", source.replace('\n', " \n"))?;
    level.expect_warning(&["cancelled `poet.lua:speak` x1"]);
    Ok(())
}

#[test]
fn a_file_that_cannot_be_read_leaves_the_old_code_and_says_why() -> Result<()> {
    let mut level = Level::new()?;
    let clean = fs::read_to_string(path_of("guard.lua"))?;
    let utf_16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let compiled = level.engine.lua.load(&clean).into_function()?.dump(false);
    for (source, cause) in [
        (Vec::new(), "the file is empty"),
        ("\u{feff}\r\n".into(), "the file is empty"),
        (utf_16, "the file is not UTF-8"),
        (compiled, "binary chunk"),
        ("\u{feff}#!lua\r\n\r\nx = = 1".into(), "guard.lua:3:"),
    ] {
        level.engine.reload("guard.lua", source)?;
        level.expect_warning(&["guard.lua was not reloaded", cause]);
    }
    let missing = path_of("missing.lua");
    level.engine.reload("guard.lua", missing.as_path())?;
    let cause = fs::read(missing).unwrap_err().to_string();
    level.expect_warning(&["guard.lua was not reloaded", &cause]);

    // The editor's write arrives, with the same code.
    level.engine.reload("guard.lua", path_of("guard.lua"))?;
    level.play(10);
    assert_eq!(level.guards::<u32>("laps")?, [1; 3]);
    assert_eq!(level.guards::<u32>("blinks")?, [2; 3]);
    Ok(())
}

#[test]
fn a_new_script_may_be_empty() -> Result<()> {
    let mut level = Level::new()?;
    level.add("rock", "")?;
    level.engine.reload("rock.lua", "function reloaded(self) self.moss = 1 end")?;
    level.play(1);
    assert_eq!(level.eval::<u32>("rock.moss")?, 1);
    Ok(())
}

#[test]
fn a_reload_finds_the_one_changed_function_of_ten_thousand() -> Result<()> {
    let mut level = Level::new()?;
    let source: String =
        (0..10_000).map(|n| format!("function f{n}()\n wait({n})\nend\n")).collect();
    level.add("big", &source)?;
    level.run("big:start('f77'); big:start('f78')")?;
    level.play(1);
    level.engine.reload("big.lua", source.replace("wait(77)", "wait(7.7)"))?;
    assert_eq!(level.warnings(), ["reloading big.lua cancelled `big.lua:f77` x1"]);
    Ok(())
}
