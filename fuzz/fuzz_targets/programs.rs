#![no_main]

#[path = "../../tests/model/driver/mod.rs"]
mod driver;

libfuzzer_sys::fuzz_target!(|program: &[u8]| {
    driver::run(program);
});
