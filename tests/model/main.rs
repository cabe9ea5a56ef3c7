//! Runs the fuzzer's two checks on seeded random programs.
//!
//! Set `MODEL_SEEDS` to a range, such as `0..100000`, to run other programs than the first 400.

mod driver;
mod frame_rates;

use std::collections::BTreeMap;
use std::ops::Range;

const LONGEST_PROGRAM: usize = if cfg!(miri) { 500 } else { 6000 };

/// How many different texts the driver gives to `Model::saw`.
const KINDS_OF_EVENT: usize = 54;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("MODEL_SEEDS") else { return 0..400 };
    let (start, end) = text.split_once("..").expect("MODEL_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_programs_agree_with_the_model() {
    let mut seen = BTreeMap::<_, usize>::new();
    for seed in seeds() {
        // With `--nocapture`, the last of these lines names the program that failed.
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        // Programs that use only some of the actions reach deeper states with them.
        let alphabet: Vec<u8> = (0..random.usize(6..200)).map(|_| random.u8(..)).collect();
        let program: Vec<u8> = (0..random.usize(..LONGEST_PROGRAM))
            .map(|_| alphabet[random.usize(..alphabet.len())])
            .collect();
        for (event, count) in driver::run(&program) {
            *seen.entry(event).or_default() += count;
        }
    }
    println!("seen {seen:?}");
    // A change to the driver must not starve a check without notice.
    if seeds().count() >= 400 {
        assert!(seen["a call or resume"] > 25 * seeds().count());
        assert_eq!(seen.len(), KINDS_OF_EVENT);
    }
}

#[test]
fn random_scripts_log_the_same_at_any_frame_rate() {
    let mut tally = frame_rates::Tally::default();
    for seed in seeds() {
        println!("script {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let bytes = Vec::from_iter((0..LONGEST_PROGRAM / 4).map(|_| random.u8(..)));
        frame_rates::run(&bytes, &mut tally);
    }
    println!("{tally:?}");
    if seeds().count() >= 400 {
        assert!(tally.events > 25 * tally.plays && tally.cut_short < tally.plays / 20);
    }
}
