//! Runs the fuzzer's driver on seeded random programs.

mod driver;

#[test]
fn random_programs_agree_with_the_model() {
    let mut events = 0;
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Programs that use only some of the actions reach deeper states with them.
        let alphabet: Vec<u8> = (0..random.usize(6..200)).map(|_| random.u8(..)).collect();
        let program: Vec<u8> =
            (0..random.usize(..3000)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
        events += driver::run(&program);
    }
    assert!(events > 10_000, "the programs ran only {events} calls and resumes");
}
