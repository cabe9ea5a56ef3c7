//! Runs the scripts in tests/scripts, the example and the benchmark in headless Godot.

mod godot;

use std::fs;
use std::panic::catch_unwind;

use godot::{CRATE, Project, library};

/// Runs each `test_` function of a script in a Godot of its own.
fn run_script(project: &Project, script: &str) {
    let source = fs::read_to_string(format!("{CRATE}/tests/scripts/{script}")).unwrap();
    let functions = source.lines().filter_map(|line| line.strip_prefix("func ")?.split_once('('));
    let tests: Vec<_> =
        functions.map(|(name, _)| name).filter(|f| f.starts_with("test_")).collect();
    assert!(!tests.is_empty());
    let run = |test: &str| {
        let log = project.run(&["--script", script, "--", test]);
        assert!(log.contains(&format!("{test} ended")), "{test} did not end\n{log}");
    };
    let failed: Vec<_> = tests.iter().filter(|test| catch_unwind(|| run(test)).is_err()).collect();
    assert!(failed.is_empty(), "{failed:?} failed");
}

fn probed(name: &str) -> Project {
    Project::copy("tests/scripts", name).with_extension("probe", &library("probe"))
}

macro_rules! scripts {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            run_script(&probed(stringify!($name)), concat!(stringify!($name), ".gd"));
        }
    )*};
}
scripts!(awaiting, callbacks, calling, deferring, failures, freeing, leaving, listening, order);
scripts!(pausing, script_tasks, settings, shutting_down, tweens, without_a_tree);

#[test]
fn unscaled() {
    for rate in [7, 60, 144] {
        run_script(&probed("unscaled").at(rate), "unscaled.gd");
    }
}

#[test]
fn a_scene_that_waits_for_time_is_the_same_at_any_frame_rate() {
    for rate in [3, 30, 144] {
        let log = probed("duel").at(rate).run(&["--script", "duel.gd", "--", "play"]);
        let events: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("duel: ")).collect();
        let wanted = [
            "0.230 the fuse is cut",
            "0.500 the toast goes, in unscaled time",
            "0.350 the beam has ticked 17 times",
            "0.380 the smoke has cleared",
            "1.000 the rogue has taken ten steps",
        ];
        assert_eq!(events, wanted, "at {rate} frames a second");
    }
}

#[test]
fn two_extensions() {
    let project = probed("two").with_extension("worker", &library("examples/first_version"));
    run_script(&project, "two_extensions.gd");
}

#[test]
fn quitting_on_ios() {
    let project = probed("ios");
    let settings = "config_version=5\n_custom_features=\"ios\"\n";
    fs::write(project.folder.join("project.godot"), settings).unwrap();
    run_script(&project, "quitting_on_ios.gd");
}

#[test]
fn reloading() {
    let project = Project::copy("tests/editor", "reloading");
    let [loaded, first, second] = ["loaded.so", "0.so", "1.so"].map(|f| project.folder.join(f));
    fs::copy(library("examples/first_version"), &loaded).unwrap();
    fs::copy(library("examples/first_version"), first).unwrap();
    fs::copy(library("examples/second_version"), second).unwrap();
    assert!(
        project.with_extension("worker", &loaded).run(&["--editor"]).contains("reloading ended")
    );
}

#[test]
fn the_example_plays_itself_and_opens_in_the_editor() {
    let project = Project::copy("example/godot", "example").with_own_extension("game");
    assert!(project.run(&["--", "--check"]).contains("All checks passed."));
    // `--import` is the editor, but does not quit before its thread has scanned the files.
    project.run(&["--import", "--quit-after", "60", "main.tscn"]);
}

#[test]
fn the_benchmark_does_the_same_work_in_each_way() {
    let project = Project::copy("bench/godot", "bench").with_own_extension("bench");
    assert!(project.run(&["--script", "bench.gd", "--", "--short"]).contains("sleep"));
}
