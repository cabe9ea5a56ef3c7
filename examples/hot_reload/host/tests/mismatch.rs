//! This lies apart from `reload.rs`, so that the two never build the plugin at the same time.

use std::process::Command;

#[test]
fn the_host_refuses_a_plugin_that_was_built_with_other_features() {
    let output = Command::new(env!("CARGO_BIN_EXE_host")).arg("--mismatched").output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{stderr}");
    assert!(stderr.contains("the plugin links another build of callqueue"), "{stderr}");
}
