//! What the crate displays: users' text stays on one line, and long lists stay short.

use std::num::{NonZeroI8, NonZeroU64};

use callqueue::{CallQueue, Config, Deferrer, Key};

use crate::support::*;

const FORGED: &str = "a\n  9 `b`\r\u{1b}[2J\u{85}\u{2028}\u{202e}\0";
const ESCAPED: &str = r"a\n  9 `b`\r\u{1b}[2J\u{85}\u{2028}\u{202e}\u{0}";

#[track_caller]
fn assert_escaped(text: impl ToString, lines: usize, times: usize) {
    let text = text.to_string();
    assert_eq!((text.lines().count(), text.matches(ESCAPED).count()), (lines, times), "{text}");
    assert!(text.chars().all(|it| it == '\n' || matches!(it, ' '..='~' | 'µ')), "{text:?}");
}

#[test]
fn a_key_displays_on_one_line_and_keeps_its_text() {
    for key in [Key::from(FORGED), Key::from((FORGED, -1))] {
        assert_escaped(&key, 1, 1);
        assert_escaped(format!("{key:>80}"), 1, 1);
        assert_eq!(format!("{key:?}").lines().count(), 1);
        assert!(key.unescaped().to_string().starts_with(FORGED));
    }
    assert_eq!(format!("[{:<5}]", Key::from("a\n")), r"[a\n  ]");
    for plain in [r"C:\new\tower.lua", "敵 🐉 é", "👩\u{200d}🚀", "it's \"so\""] {
        assert_eq!(Key::from(plain).to_string(), plain);
    }
}

#[test]
fn names_forge_no_row_in_a_report_a_profile_or_a_cancel() {
    let mut queue = queue();
    let scope = queue.scope(FORGED);
    scope.spawn(FORGED, idle).unwrap();
    scope.push_named(FORGED, log(1)).unwrap();
    let report = queue.report();
    let group = &report.coroutines[0];
    assert_eq!([&report.sites[0].name, &group.name, &group.scope], [FORGED; 3]);
    assert_escaped(report, 3, 3);

    queue.set_profiling(true);
    flushed(&mut queue);
    let profile = queue.take_profile();
    assert!(profile.rows.iter().all(|row| row.name == FORGED));
    assert_escaped(&profile, 1 + profile.rows.len(), 2 * profile.rows.len());

    let cancelled = scope.close();
    assert_eq!(cancelled.coroutines, [FORGED]);
    assert_escaped(cancelled, 1, 1);
}

#[test]
fn a_failure_is_one_line_whatever_its_names_and_message_hold() {
    let mut queue = CallQueue::<Vec<callqueue::Failure>>::new();
    let scope = queue.scope(FORGED);
    let load = || scope.spawn(FORGED, async |_| Err::<(), _>(FORGED)).unwrap().report_error();
    load();
    assert_escaped(panic_of(|| queue.flush(&mut Vec::new())), 1, 3);

    queue.on_failure(Vec::push);
    load();
    scope.push_named(FORGED, |_| fail(FORGED)).unwrap();
    let mut failures = Vec::new();
    queue.flush(&mut failures).unwrap();
    assert_eq!(failures.len(), 2);
    for failure in failures {
        assert_eq!([&failure.work.name, &failure.work.scope, &failure.message], [FORGED; 3]);
        assert_escaped(failure, 1, 3);
    }
}

#[test]
fn a_runaway_is_one_line() {
    fn again(defer: Deferrer) {
        defer.clone().push_named(FORGED, |()| again(defer)).unwrap();
    }
    let mut queue = CallQueue::with_config(Config::new().runaway_limit(1000));
    let scope = queue.scope(FORGED);
    again(scope.deferrer());
    let runaway = queue.flush(&mut ()).unwrap_err();
    assert_eq!([&runaway.culprits[0].name, &runaway.culprits[0].scope], [FORGED; 2]);
    assert_escaped(runaway, 1, 2);
}

#[test]
fn a_cancel_of_many_names_shows_the_most_numerous_and_a_count() {
    let mut queue = queue();
    (0..10_000).for_each(|n| drop(queue.spawn(("walk", n), idle).unwrap()));
    (0..14).for_each(|_| drop(queue.spawn("zombie", idle).unwrap()));
    let cancelled = queue.clear();
    let text = cancelled.to_string();
    assert!(text.starts_with("cancelled 0 calls and 10014 coroutines: `walk#0`, "), "{text}");
    assert!(text.ends_with(", `zombie` x14 and 9993 more") && text.len() < 200, "{text}");
    assert_eq!(format!("{cancelled:#}").matches("`walk#").count(), 10_000);
}

#[test]
fn long_tables_show_their_first_rows_and_a_count() {
    let mut queue = queue();
    for n in 0..300 {
        queue.spawn(n, idle).unwrap();
        queue.push_named(("call", n), log(n)).unwrap();
    }
    let report = queue.report();
    let text = report.to_string();
    assert_eq!((text.lines().count(), text.matches("and 280 more").count()), (43, 2));
    assert_eq!(format!("{report:#}").lines().count(), 601);

    queue.set_profiling(true);
    flushed(&mut queue);
    let profile = queue.take_profile();
    assert!(profile.to_string().ends_with("and 580 more names"));
    assert_eq!(
        (profile.to_string().lines().count(), format!("{profile:#}").lines().count()),
        (22, 601)
    );
}

#[test]
fn a_non_zero_integer_is_the_same_key_as_a_plain_one() {
    assert_eq!(Key::from(NonZeroU64::MAX), Key::from(u64::MAX));
    assert_eq!(Key::from(("enemy", NonZeroI8::MIN)), Key::from(("enemy", -128)));
}
