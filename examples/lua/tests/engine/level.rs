//! The level that every test plays.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use callqueue::Config;
use callqueue_lua::{Engine, log};
use mlua::{FromLuaMulti, Result};

const FRAME: Duration = Duration::from_millis(100);
const GUARDS: [&str; 3] = ["ada", "bo", "cy"];

/// Three guards, a bell and an imp, whose `ready` has run. No time has passed yet.
pub struct Level {
    pub engine: Engine,
}

impl Level {
    pub fn new() -> Result<Self> {
        Self::with_config(Config::new())
    }

    pub fn with_config(config: Config) -> Result<Self> {
        let mut engine = Engine::new(config)?;
        for file in ["guard.lua", "bell.lua", "faulty.lua"] {
            engine.load(file, path_of(file))?;
        }
        GUARDS.iter().try_for_each(|guard| engine.add_node(guard, "guard.lua"))?;
        engine.add_node("bell", "bell.lua")?;
        engine.add_node("imp", "faulty.lua")?;
        engine.frame(Duration::ZERO);
        Ok(Self { engine })
    }

    /// Adds a node with a script of its own, and runs its `ready`. A global of its name holds it.
    pub fn add(&mut self, name: &str, source: &str) -> Result<()> {
        self.engine.load(&format!("{name}.lua"), source)?;
        self.engine.add_node(name, &format!("{name}.lua"))?;
        self.engine.frame(Duration::ZERO);
        self.run(&format!("{name} = find('{name}')"))
    }

    pub fn play(&mut self, frames: u32) {
        (0..frames).for_each(|_| self.engine.frame(FRAME));
    }

    pub fn run(&self, code: &str) -> Result<()> {
        self.engine.lua.load(code).exec()
    }

    pub fn eval<T: FromLuaMulti>(&self, expression: &str) -> Result<T> {
        self.engine.lua.load(expression).eval()
    }

    /// Reads a field of each guard, or calls a method on each.
    pub fn guards<T: FromLuaMulti>(&self, member: &str) -> Result<Vec<T>> {
        let operator = if member.contains('(') { ':' } else { '.' };
        let read = |guard| self.eval(&format!("find('{guard}'){operator}{member}"));
        GUARDS.into_iter().map(read).collect()
    }

    /// Reloads a file as if it had been saved with these replacements.
    pub fn reload(&self, file: &str, edits: &[(&str, &str)]) -> Result<()> {
        let mut source = fs::read_to_string(path_of(file))?;
        for (old, new) in edits {
            assert_eq!(source.matches(old).count(), 1, "`{old}` must occur once in {file}");
            source = source.replace(old, new);
        }
        self.engine.reload(file, source)
    }

    pub fn warnings(&self) -> Vec<String> {
        log::take(&self.engine.lua)
    }

    /// Asserts that there has been exactly one warning, and that it has all of these parts.
    #[track_caller]
    pub fn expect_warning(&self, parts: &[&str]) {
        let warnings = self.warnings();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(parts.iter().all(|part| warnings[0].contains(part)), "{parts:?}: {warnings:?}");
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        if !thread::panicking() {
            assert_eq!(self.warnings(), [""; 0], "no other warning is expected");
        }
    }
}

pub fn path_of(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(file)
}
