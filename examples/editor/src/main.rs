//! A headless editor whose loop sleeps until there is work: `cargo run -p callqueue-editor`.
//!
//! `app.rs` has the loop, and `editor.rs` the features. This file plays the user, and asserts only
//! what holds however slow the machine is.

mod app;
mod editor;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use calloop::timer::{TimeoutAction, Timer};

use crate::app::{App, FRAME};
use crate::editor::{AUTOSAVE_DELAY, BACKLOG, FADE};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let mut app = App::new()?;
    fade_a_toast(&mut app)?;
    type_after_a_rest(&mut app)?;
    restart_a_search(&mut app)?;
    close_during_an_import(&mut app)
}

fn fade_a_toast(app: &mut App) -> Result<()> {
    let (start, mut shades) = (Instant::now(), Vec::new());
    app.editor.show_toast()?;
    app.run_until(|editor| {
        shades.push(editor.toast_opacity);
        editor.toast_opacity == 0.0
    })?;
    let turns = shades.len();
    shades.dedup();
    println!("a toast faded through {} shades, in {turns} turns of the loop", shades.len());
    assert!(start.elapsed() >= FADE - Duration::from_micros(1));
    assert!(shades.is_sorted_by(|earlier, later| earlier > later));
    let frames = FADE.div_duration_f32(FRAME).ceil() as usize;
    assert!(shades.len() <= frames + 3 && turns <= 3 * frames, "the frames are paced");
    assert_eq!(app.queue.next_deadline(), None);
    Ok(())
}

/// Has a callback of calloop's type `line` after `delay`. Gives the time at which it did, and the
/// number of turns until then.
fn type_after(app: &mut App, delay: Duration, line: &'static str) -> Result<(Instant, usize)> {
    let (typed, when) = mpsc::channel();
    let timer =
        app.events.handle().insert_source(Timer::from_duration(delay), move |_, _, editor| {
            typed.send(Instant::now()).expect("the loop waits for this");
            editor.type_line(line).expect("room for an autosave");
            TimeoutAction::Drop
        });
    timer.map_err(|refused| refused.error)?;
    let mut turns = 0;
    app.run_until(|editor| {
        let is_typed = editor.lines.last().is_some_and(|last| last == line);
        turns += usize::from(!is_typed);
        is_typed
    })?;
    Ok((when.recv()?, turns))
}

fn type_after_a_rest(app: &mut App) -> Result<()> {
    let rest = AUTOSAVE_DELAY * 2;
    let (mut typed, turns) = type_after(app, rest, "a red room")?;
    println!("a rest of {rest:?} took {turns} turn(s)");
    assert!(turns <= 2, "one turn is for the key, and one may be for a wake from before the rest");

    for line in ["a road", "a blue room"] {
        let (previous, saves) = (typed, app.editor.saves);
        (typed, _) = type_after(app, AUTOSAVE_DELAY / 10, line)?;
        assert!(app.editor.saves == saves || previous.elapsed() >= AUTOSAVE_DELAY);
    }
    app.run_until(|editor| editor.saved.len() == 3)?;
    println!("3 edits made {} save(s), {:.0?} after the last", app.editor.saves, typed.elapsed());
    assert!(typed.elapsed() >= AUTOSAVE_DELAY - Duration::from_micros(1));
    Ok(())
}

fn restart_a_search(app: &mut App) -> Result<()> {
    let find = |word, mut lines: Vec<String>| {
        lines.retain(|line| line.contains(word));
        lines
    };
    // The first worker stops twice to meet this thread: as it begins, and before it answers.
    let (meet, met) = mpsc::sync_channel(0);
    app.editor.search(move |lines| {
        (0..2).for_each(|_| meet.send(()).expect("the main thread comes"));
        find("ro", lines)
    })?;
    app.queue.flush(&mut app.editor)?;
    met.recv()?;
    app.editor.search(move |lines| find("room", lines))?;
    app.run_until(|editor| !editor.matches.is_empty())?;

    assert_eq!(met.iter().count(), 1);
    assert_eq!(app.queue.running("search"), 0, "nothing waits for the first answer");
    type_after(app, FRAME, "a hall")?;
    println!("the newer search won, with {:?}", app.editor.matches);
    assert_eq!(app.editor.matches, ["a red room", "a blue room"]);
    Ok(())
}

fn close_during_an_import(app: &mut App) -> Result<()> {
    let made = Arc::new(AtomicUsize::new(0));
    let counter = made.clone();
    let endless = std::iter::repeat_with(move || format!("tile {}", counter.fetch_add(1, SeqCst)));
    let importer = app.editor.import(endless);

    // The flood does not hold up the autosave.
    app.editor.type_line("a cellar")?;
    let saves = app.editor.saves;
    let is_tile = |line: &&String| line.starts_with("tile");
    let typed = app.editor.lines.len();
    app.run_until(|editor| {
        // The importer may have one more line in its hand.
        let imported = editor.lines.len() - typed;
        assert!(made.load(SeqCst) <= imported + BACKLOG + 1);
        editor.saves > saves && imported > 10 * BACKLOG
    })?;

    app.editor.close(&mut app.queue)?;
    let accepted = importer.join().map_err(|_| "the importer panicked")?;
    let tiles = app.editor.saved.iter().filter(is_tile).cloned();
    assert!(tiles.eq((0..accepted).map(|number| format!("tile {number}"))));
    println!("the document closed during an import, and has all {accepted} accepted lines");
    assert!(app.queue.is_empty());
    Ok(())
}
