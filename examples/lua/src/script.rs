//! Loads a script, and works out which of its functions a reload changes.
//!
//! A script's functions are the globals that its file defines. Each has a label, such as
//! `guard.lua:patrol`, which is its name in the queue. A label has no line number, because `stop`
//! must still find a function after a reload has moved it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use mlua::chunk::{AsChunk, ChunkMode};
use mlua::{Error, ErrorContext, Function, Lua, Result, Table, Value};

use crate::source::Tokens;

/// The label for what lies outside a script's functions, and for local and anonymous functions.
const TOP_LEVEL: &str = "top level";
/// The registry key of a weak table, which maps the functions of every version to their labels.
const LABELS: &str = "labels";

pub struct Script {
    file: String,
    /// Always empty: it forwards to the globals of the current version. Nodes and functions of all
    /// versions look names up here, so a function that outlives a reload calls the new code.
    environment: Table,
    code: RefCell<HashMap<String, Code>>,
}

/// What a label stands for, as hashes of tokens.
#[derive(PartialEq)]
struct Code {
    own: u64,
    /// A function keeps the file's locals that it was made with, so they are part of its code.
    top_level: Option<u64>,
}

/// Prepares a Lua state for scripts.
pub fn install(lua: &Lua) -> Result<()> {
    let labels: Table = lua.load("setmetatable({}, { __mode = 'k' })").eval()?;
    lua.set_named_registry_value(LABELS, labels)
}

/// The labels of the functions on the running Lua thread's stack.
pub fn stack(lua: &Lua) -> Result<Vec<String>> {
    let labels: Table = lua.named_registry_value(LABELS)?;
    let label = |frame: &mlua::debug::Debug| {
        let source = frame.source().source.unwrap_or_default();
        let file = source.strip_prefix('@').unwrap_or_default();
        let label: Option<String> = labels.get(frame.function())?;
        Ok(label.unwrap_or_else(|| format!("{file}:{TOP_LEVEL}")))
    };
    (0..).map_while(|level| lua.inspect_stack(level, label)).collect()
}

impl Script {
    /// A script with no functions, until it is loaded.
    pub fn new(lua: &Lua, file: &str) -> Result<Self> {
        Ok(Self { file: file.into(), environment: lua.create_table()?, code: RefCell::default() })
    }

    /// Replaces the script's code, and returns the labels that changed or are gone. After an error,
    /// the old code stays.
    pub fn load(&self, lua: &Lua, source: impl AsChunk) -> Result<HashSet<String>> {
        let mut source = &*source.source()?;
        piccolo::io::skip_prefix(&mut source)?; // A byte-order mark, and a `#!` line.
        // Many editors empty a file before they write it.
        if source.trim_ascii().is_empty() && !self.code.borrow().is_empty() {
            return Err(Error::runtime("the file is empty"));
        }
        let chunk = lua.load(source).set_name(format!("@{}", self.file)).set_mode(ChunkMode::Text);
        let chunk = chunk.set_environment(self.environment.clone()).into_function();
        let chunk = match str::from_utf8(source) {
            Ok(_) => chunk?,
            Err(_) => chunk.context("the file is not UTF-8")?,
        };
        let tokens = Tokens::read(source)?;

        let globals = inheriting(lua, &lua.globals())?;
        let old_version = self.environment.metatable();
        let version = lua.create_table_from([("__index", &globals), ("__newindex", &globals)])?;
        self.environment.set_metatable(Some(version))?;
        if let Err(error) = chunk.call::<()>(()) {
            self.environment.set_metatable(old_version)?;
            return Err(error);
        }

        let old = self.code.replace(self.label_functions(lua, &globals, &tokens)?);
        let new = self.code.borrow();
        let changed = old.into_iter().filter(|(label, code)| new.get(label) != Some(code));
        Ok(changed.map(|(label, _)| label).collect())
    }

    /// A new `self`, whose methods are the script's functions and the engine's.
    pub fn instantiate(&self, lua: &Lua) -> Result<Table> {
        inheriting(lua, &self.environment)
    }

    /// The current version of a function.
    pub fn function(&self, name: &str) -> Result<Function> {
        let function: Option<Function> = self.environment.get(name)?;
        function.ok_or_else(|| Error::runtime(format!("{} has no function `{name}`", self.file)))
    }

    pub fn label(&self, name: &str) -> String {
        format!("{}:{name}", self.file)
    }

    /// The `file:line` at which the function with this label is defined.
    pub fn locate(&self, label: &str) -> Option<String> {
        let name = label.strip_prefix(&self.label(""))?;
        Some(format!("{}:{}", self.file, self.function(name).ok()?.info().line_defined?))
    }

    /// Labels the functions in `globals`, and returns the code that each label stands for.
    fn label_functions(
        &self,
        lua: &Lua,
        globals: &Table,
        tokens: &Tokens,
    ) -> Result<HashMap<String, Code>> {
        let mut functions = Vec::new();
        for pair in globals.pairs() {
            if let (Value::String(name), Value::Function(function)) = pair?
                && let Some(lines) = self.lines_of(&function)
            {
                functions.push((self.label(&name.to_string_lossy()), function, lines));
            }
        }

        let top_level = tokens.hash_outside(functions.iter().map(|(.., lines)| lines.clone()));
        let labels: Table = lua.named_registry_value(LABELS)?;
        // All the functions of a minified script share one line, which is hashed once.
        let (mut code, mut hashes) = (HashMap::new(), HashMap::new());
        for (label, function, lines) in functions {
            let own = *hashes.entry(lines).or_insert_with_key(|lines| tokens.hash_of(lines));
            // The locals that it uses are its upvalues, apart from the environment.
            let uses_locals =
                function.info().num_upvalues > u8::from(function.environment().is_some());
            labels.set(function, label.as_str())?;
            code.insert(label, Code { own, top_level: uses_locals.then_some(top_level) });
        }
        code.insert(self.label(TOP_LEVEL), Code { own: top_level, top_level: None });
        Ok(code)
    }

    /// `None` for a function that was written in Rust or in another file.
    fn lines_of(&self, function: &Function) -> Option<RangeInclusive<usize>> {
        let info = function.info();
        let lines = info.line_defined?..=info.last_line_defined?;
        (info.source?.strip_prefix('@')? == self.file).then_some(lines)
    }
}

/// An empty table that reads missing keys from `parent`.
fn inheriting(lua: &Lua, parent: &Table) -> Result<Table> {
    let table = lua.create_table()?;
    table.set_metatable(Some(lua.create_table_from([("__index", parent)])?))?;
    Ok(table)
}
