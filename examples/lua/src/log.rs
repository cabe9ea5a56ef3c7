//! The engine's warnings. They are printed, and kept so that tests can check them.

use mlua::Lua;

#[derive(Default)]
struct Warnings(Vec<String>);

pub fn warn(lua: &Lua, warning: String) {
    println!("warning: {warning}");
    let mut warnings = take(lua);
    warnings.push(warning);
    lua.set_app_data(Warnings(warnings));
}

/// The warnings since the last call.
pub fn take(lua: &Lua) -> Vec<String> {
    lua.remove_app_data::<Warnings>().unwrap_or_default().0
}
