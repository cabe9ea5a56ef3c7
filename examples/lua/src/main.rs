//! Plays a small level, and reloads the guard's script halfway: from the file that the argument
//! names, or with a longer stride.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use callqueue::Config;
use callqueue_lua::Engine;
use mlua::Result;

fn main() -> Result<()> {
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts");
    let mut engine = Engine::new(Config::new())?;
    for (node, file) in [("ada", "guard.lua"), ("bell", "bell.lua")] {
        engine.load(file, scripts.join(file))?;
        engine.add_node(node, file)?;
    }
    play(&mut engine)?;
    match env::args_os().nth(1) {
        Some(path) => engine.reload("guard.lua", PathBuf::from(path))?,
        None => {
            let source = fs::read_to_string(scripts.join("guard.lua"))?;
            engine.reload("guard.lua", source.replace("10 * dt", "20 * dt"))?;
        }
    }
    engine.lua.load("find('bell'):ring('the gate')").exec()?;
    play(&mut engine)
}

fn play(engine: &mut Engine) -> Result<()> {
    (0..21).for_each(|_| engine.frame(Duration::from_millis(100)));
    let show = "local ada = find('ada')
                print(('x = %g, %d laps, heard %s'):format(ada.x, ada.laps, ada.heard or 'nothing'))";
    engine.lua.load(show).exec()
}
