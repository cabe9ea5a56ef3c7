#![no_main]

#[path = "../../tests/model/driver/mod.rs"]
mod driver;
#[path = "../../tests/model/frame_rates/mod.rs"]
mod frame_rates;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes {
        [224..=255, script @ ..] => frame_rates::run(script, &mut frame_rates::Tally::default()),
        program => _ = driver::run(program),
    }
});
