//! The real clock and the output. On wasm, `run.mjs` supplies them.

pub use platform::{now, print};

#[cfg(not(target_family = "wasm"))]
mod platform {
    use std::sync::LazyLock;
    use std::time::{Duration, Instant};

    pub fn now() -> Duration {
        static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
        ORIGIN.elapsed()
    }

    pub fn print(line: &str) {
        println!("{line}");
    }
}

#[cfg(target_family = "wasm")]
mod platform {
    use std::time::Duration;

    const STDOUT: u32 = 1;
    const STDERR: u32 = 2;

    #[link(wasm_import_module = "host")]
    unsafe extern "C" {
        safe fn milliseconds() -> f64;
        /// It only reads, and JavaScript checks the bounds.
        safe fn write_line(stream: u32, start: *const u8, length: usize);
    }

    pub fn now() -> Duration {
        Duration::from_secs_f64(milliseconds() / 1000.0)
    }

    pub fn print(line: &str) {
        write_line(STDOUT, line.as_ptr(), line.len());
    }

    #[unsafe(no_mangle)]
    extern "C" fn start() {
        // Without this, a panic would be a trap with no message.
        std::panic::set_hook(Box::new(|panic| {
            let message = panic.to_string();
            write_line(STDERR, message.as_ptr(), message.len());
        }));
        crate::play();
    }
}
