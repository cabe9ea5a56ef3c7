//! Copies the recipe out of the README, so that the app runs the very lines that a reader sees.

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=../README.md");
    let readme = fs::read_to_string("../README.md").expect("the plugin has a README");
    let block = readme.split("```").find(|block| block.contains("fn wake_on_time"));
    let lines = block.expect("the README has the recipe").lines().skip(1);
    let visible = Vec::from_iter(lines.filter(|line| !line.starts_with("# "))).join("\n");
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("recipe.rs"), visible).expect("the folder is writable");
}
