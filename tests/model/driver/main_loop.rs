//! The actions that need the `CallQueue` itself.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use callqueue::CallQueue;

use super::model::{PHASES, ROOT, Reach};
use super::{
    MIB, Planned, actions, after_each, byte, failures, roll, senders, signals, time, wake_hook,
    with,
};

pub fn step(queue: &mut CallQueue, runaway_limit: usize) {
    match roll(64, &[0, 0, 0, 42, 51, 57, 57, 57], &[0, 0, 42, 42, 51]) {
        0..42 => actions::do_one(),
        42..51 => flush(queue, runaway_limit),
        51..57 => time::advance(queue),
        // Only in a frame like this do most deadlines carry their time.
        57 => {
            time::advance(queue);
            flush(queue, runaway_limit);
        }
        58 | 59 => time::change_queue(queue),
        60 => actions::inspect(ROOT),
        _ => rare_step(queue),
    }
    time::check_next_deadline(queue);
    wake_hook::check_that_none_is_lost(queue);
    signals::check_tasks();
    with(|driver| {
        assert!(!driver.model.is_cancelling());
        driver.model.check_has_work(!queue.is_empty());
        assert_eq!(queue.memory().in_use > 0, driver.holds_memory());
    });
}

fn rare_step(queue: &mut CallQueue) {
    match byte() % 20 {
        16 => after_each::set(queue),
        17.. => wake_hook::rearm(queue),
        0 | 1 => actions::cancel(ROOT, false, || Some(queue.clear())),
        2 | 3 => _ = queue.reserve(usize::from(byte()) * 256),
        4..7 => {
            queue.shrink_to(0);
            let memory = queue.memory();
            assert!(memory.in_use > 0 || memory.reserved == 0, "kept idle memory: {memory:?}");
        }
        7..11 => toggle_ballast(queue),
        11 => with(|driver| driver.model.check_has_work(queue.wait(Duration::ZERO))),
        12 => failures::set_handler(queue),
        13 => failures::set_profiling(queue),
        14 if byte() % 4 == 3 => senders::seal(ROOT, || queue.seal()),
        _ => failures::check_profile(queue),
    }
}

/// Takes or frees over half of a limit of 1 MiB. Next-frame calls lie in pages only while half is
/// free, so this mixes the two ways to store them.
fn toggle_ballast(queue: &CallQueue) {
    if with(|driver| driver.ballast.take()).is_none() && queue.memory().limit == MIB {
        let (mut batch, load) = (queue.sender().batch(), [0_u8; MIB / 64]);
        let taken = (0..32)
            .filter(|_| batch.push(move |()| _ = std::hint::black_box(load)).is_ok())
            .count();
        with(|driver| driver.ballast = (taken > 0).then_some(batch));
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Once,
    While,
    For,
    Full,
    Phase,
    PhaseOnce,
    /// `resume_phase`
    Waiters,
}

impl Kind {
    fn reach(self) -> Reach {
        match self {
            Self::Once | Self::PhaseOnce => Reach::OneRound,
            Self::Waiters => Reach::Waiters,
            _ => Reach::All,
        }
    }
}

fn flush(queue: &mut CallQueue, runaway_limit: usize) {
    let (phase, step) = (usize::from(byte()) % PHASES, time::span());
    let kind = match roll(12, &[0, 0, 0, 0, 4, 10], &[0, 0, 0, 10]) {
        0..4 => Kind::Full,
        4 | 5 => Kind::Phase,
        6 => Kind::Once,
        7 => Kind::PhaseOnce,
        8 if with(|driver| driver.has_fake_clock) => Kind::For,
        // For a phase that nobody awaits, it may or may not count as a flush.
        10.. if with(|driver| driver.model.is_phase_awaited(phase)) => Kind::Waiters,
        _ => Kind::While,
    };
    if matches!(kind, Kind::Waiters) {
        // So that some of them have a turn already.
        (0..byte() % 4).for_each(|_| actions::wake_one());
    }
    with(|driver| {
        driver.model.begin_flush(kind.reach());
        if matches!(kind, Kind::Phase | Kind::PhaseOnce | Kind::Waiters) {
            driver.model.begin_phase(phase, step);
        }
    });
    wake_hook::begin_flush();
    let step = Duration::from_nanos(step);
    let (most, mut asked) = (usize::from(byte() % 8) + 1, 0);
    let result = catch_unwind(AssertUnwindSafe(|| match kind {
        Kind::Once => Ok(queue.flush_once(&mut ())),
        Kind::While => queue.flush_while(&mut (), |()| {
            asked += 1;
            asked < most
        }),
        Kind::For => queue.flush_for(&mut (), failures::RUN_TIME * most as u32),
        Kind::Full => queue.flush(&mut ()),
        Kind::Phase => queue.flush_phase(&mut (), phase, step),
        Kind::PhaseOnce => Ok(queue.flush_phase_once(&mut (), phase, step)),
        Kind::Waiters => Ok(queue.resume_phase(&mut (), phase, step)),
    }));
    assert!(!queue.is_flushing());
    let payload = result.as_ref().err();
    let error = payload.and_then(|payload| failures::unhandled_error(&**payload));
    assert!(error.is_some() || payload.is_none_or(|payload| payload.is::<Planned>()));
    wake_hook::end_flush(queue);
    let leaves_work = !queue.is_empty();
    with(|driver| {
        match (&result, kind) {
            (Ok(Ok(_)), Kind::Once | Kind::PhaseOnce) => driver.model.run_dry(),
            (Ok(Ok(flushed)), _) if !flushed.remaining => driver.model.run_dry(),
            _ => {}
        }
        driver.model.end_phase();
        driver.model.leave_deadlines(leaves_work, result.is_err());
        assert_eq!(driver.model.after_each.unfollowed, [], "the hook has missed some work");
        driver.model.failures.end_flush(result.is_err(), error);
        if let Ok(Ok(flushed)) = &result {
            driver.model.check_has_work(flushed.remaining);
            if !flushed.remaining {
                assert_eq!(driver.model.closing_soon, None);
                driver.model.was_asked_to_close = false;
                driver.model.settle_connections();
            }
        }
        driver.model.is_profile_vague |= driver.model.is_flush_vague;
        let (model, line) = (&driver.model, &driver.model.line);
        let (ran, follow_ups) = (model.flush.ran, model.flush.follow_ups);
        assert!(follow_ups <= runaway_limit);
        match result {
            Err(_) => {}
            Ok(Ok(flushed)) if model.is_flush_vague => assert!(flushed.calls >= ran),
            Ok(Err(runaway)) if model.is_flush_vague => assert!(runaway.calls >= ran),
            Ok(Err(runaway)) => {
                assert!(
                    runaway.calls == ran && model.flush.follow_ups_and_cleanups >= runaway_limit
                );
                assert!(model.has_work() && !line.has_early_work());
                let calls = runaway.report.sites.iter().map(|site| site.calls);
                let coroutines = runaway.report.coroutines.iter().map(|group| group.count);
                let timers = model.due_work().filter(|&id| !model.works[id].is_coroutine);
                let ready = line.count_ready() + timers.count();
                assert_eq!(calls.chain(coroutines).sum::<usize>(), ready);
                assert!(!runaway.culprits.is_empty());
            }
            Ok(Ok(flushed)) => {
                assert_eq!((flushed.calls, flushed.remaining), (ran, model.has_work()));
                assert!(flushed.rounds <= ran && (flushed.rounds > 0) == (ran > 0));
                // The turn of a deadline is no round, but a phase that follows deadlines is one.
                let first_rounds = if matches!(kind, Kind::Phase) { 2 } else { 1 };
                assert!(flushed.rounds <= first_rounds + model.flush.ran_late);
                let is_done = line.count_ready() + model.due_work().count() == 0;
                match kind {
                    Kind::Once | Kind::PhaseOnce | Kind::Waiters => {
                        assert!(follow_ups == 0 && !line.has_early_work())
                    }
                    Kind::While => assert!(asked == ran && (ran == most || is_done)),
                    Kind::For => assert!(ran == most || (ran < most && is_done)),
                    Kind::Full | Kind::Phase => assert!(is_done),
                }
            }
        }
    });
}
