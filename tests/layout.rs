//! The shape of the source that docs/architecture.md describes.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file at or below `path`, with its text.
fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") => {
            vec![(path.into(), fs::read_to_string(path).unwrap())]
        }
        Err(_) => Vec::new(),
    }
}

fn first_word(text: &str) -> &str {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap()
}

#[test]
fn imports_point_down() {
    let lib = fs::read_to_string(src().join("lib.rs")).unwrap().replace('\r', "");
    let list = lib.split_once("each imports only those below it.\n").unwrap().1;
    let folders = list.split_once("\npub use").unwrap().0.lines();
    let folders = Vec::from_iter(folders.filter_map(|it| it.strip_prefix("mod ")).map(first_word));
    assert!(folders.len() > 10, "{folders:?}");
    for (place, folder) in folders.iter().enumerate() {
        for (path, text) in sources(&src().join(folder)) {
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            for import in code.flat_map(|line| line.split("crate::").skip(1)).map(first_word) {
                assert!(!folders[..place].contains(&import), "{path:?} imports {import}");
            }
        }
    }
}

#[test]
fn no_two_types_share_a_name() {
    let mut names = BTreeSet::new();
    // A cfg swaps the types in these for others.
    let is_swapped = |path: &Path| ["sync/loom.rs", "trace.rs"].iter().any(|it| path.ends_with(it));
    for (path, text) in sources(&src()).into_iter().filter(|it| !is_swapped(&it.0)) {
        // An indented `type` is a trait's.
        for line in text.lines().filter(|it| !it.contains("  type ")).map(str::trim_start) {
            let line =
                line.strip_prefix("pub").and_then(|it| it.split_once(' ')).map_or(line, |it| it.1);
            let kinds = ["struct ", "enum ", "trait ", "type "];
            if let Some(name) = kinds.iter().find_map(|it| line.strip_prefix(it)).map(first_word) {
                assert!(names.insert(name.to_owned()), "{path:?} has a second {name}");
            }
        }
    }
    assert!(names.contains("CallQueue"));
}
