#[test]
fn the_queue_survives_unloading_two_versions_of_a_plugin() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_host")).output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{}\n{stdout}{stderr}", output.status);
    assert!(stdout.ends_with("the queue is dropped\n"));
    assert_eq!(stdout.matches("has no such level").count(), 2);
    assert_eq!(stdout.matches("`autosave`").count(), 2);
    let cleaned_up_and_then_unloaded = "1 clean-up ran, and 0 icons are left\n  the library is";
    assert_eq!(stdout.matches(cleaned_up_and_then_unloaded).count(), 2);
    if cfg!(target_os = "linux") {
        assert_eq!(stdout.matches("is unmapped").count(), 2);
    }
}
