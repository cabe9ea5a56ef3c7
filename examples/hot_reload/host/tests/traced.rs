use std::process::Command;

#[test]
fn the_hosts_subscriber_gets_the_spans_and_events_of_a_plugins_flush() {
    let output = Command::new(env!("CARGO_BIN_EXE_host")).arg("--traced").output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{}\n{stdout}{stderr}", output.status);

    // The runaway's message goes on for several lines.
    let kinds = ["span", "enter", "exit", "event"];
    let mut lines = stdout.lines().filter(|line| kinds.iter().any(|kind| line.starts_with(kind)));
    let resume = ["span work name=spin", "enter", "exit"];
    let expected = [
        &["span flush", "enter"][..],
        &resume,
        &resume,
        &["event message=runaway: coroutine `spin` in `script`", "exit"],
        &["event message=coroutine cancelled scope=script name=spin"],
    ];
    for start in expected.concat() {
        assert!(lines.next().is_some_and(|line| line.starts_with(start)), "no {start}:\n{stdout}");
    }
    assert_eq!(lines.next(), None);
}
