//! Runs the fuzzer's driver on seeded random programs.
//!
//! Set `MODEL_SEEDS` to a range, such as `0..100000`, to run other programs than the first 400.

mod driver;

use std::ops::Range;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("MODEL_SEEDS") else { return 0..400 };
    let (start, end) = text.split_once("..").expect("MODEL_SEEDS is a range");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_programs_agree_with_the_model() {
    let mut events = 0;
    for seed in seeds() {
        // With `--nocapture`, the last of these lines names the program that failed.
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        // Programs that use only some of the actions reach deeper states with them.
        let alphabet: Vec<u8> = (0..random.usize(6..200)).map(|_| random.u8(..)).collect();
        let program: Vec<u8> =
            (0..random.usize(..6000)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        events += driver::run(&program);
    }
    let count = seeds().count();
    assert!(count < 100 || events > 25 * count, "the programs ran only {events} calls and resumes");
}
