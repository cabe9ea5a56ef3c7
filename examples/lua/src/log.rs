//! The engine's warnings. They are printed, and kept so that tests can check them.

use mlua::Lua;

#[derive(Default)]
struct Warnings(Vec<String>);

/// A warning that repeats the last is left out, since a chain that fills the queue fails at each link.
pub fn warn(lua: &Lua, warning: String) {
    let mut warnings = take(lua);
    if warnings.last() != Some(&warning) {
        println!("warning: {warning}");
        warnings.push(warning);
    }
    lua.set_app_data(Warnings(warnings));
}

/// The warnings since the last call.
pub fn take(lua: &Lua) -> Vec<String> {
    lua.remove_app_data::<Warnings>().unwrap_or_default().0
}
