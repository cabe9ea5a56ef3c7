//! Scenarios that need another crate.

mod contexts;
mod ecs;
mod fibers;
mod heap;
mod subscribers;

use std::process::{Command, Output};

/// Runs the test called `name` again in a child process, and gives its output. In that process it
/// runs `work` instead, and gives `None`.
fn in_child_process(name: &str, work: impl FnOnce()) -> Option<Output> {
    if std::env::var_os("CALLQUEUE_IS_CHILD").is_some() {
        work();
        return None;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args([name, "--nocapture"]).env("CALLQUEUE_IS_CHILD", "1").env("RUST_BACKTRACE", "0");
    Some(test.output().unwrap())
}
