//! What the window shows: workers render a fractal, and a coroutine fills a bar above it.

use std::thread;
use std::time::Duration;

use callqueue::{Co, Sender};

pub const WIDTH: usize = 480;
pub const HEIGHT: usize = 320;
pub const BAR_HEIGHT: usize = 20;
const FILL_TIME: Duration = Duration::from_secs(2);
const WORKERS: usize = 2;

pub struct Canvas {
    pub pixels: Vec<u32>,
    pub changed: bool,
    pub quit: bool,
}

pub fn start_workers(sender: &Sender<Canvas>) {
    for first in 0..WORKERS {
        let sender = sender.clone();
        thread::spawn(move || render_rows(&sender, first));
    }
}

fn render_rows(sender: &Sender<Canvas>, first: usize) {
    for y in (BAR_HEIGHT + first..HEIGHT).step_by(WORKERS) {
        let row: [u32; WIDTH] = std::array::from_fn(|x| {
            let c = (x as f32 / 140.0 - 2.3, (y as f32 - 170.0) / 140.0);
            let orbit = std::iter::successors(Some(c), |&(a, b)| {
                Some((a * a - b * b + c.0, 2.0 * a * b + c.1))
            });
            let steps = orbit.take(32).take_while(|(a, b)| a * a + b * b < 4.0).count();
            (steps as u32 % 32) * 0x04_07_08
        });
        let paint = move |canvas: &mut Canvas| {
            canvas.pixels[y * WIDTH..][..WIDTH].copy_from_slice(&row);
            canvas.changed = true;
        };
        if sender.push_timeout(Duration::MAX, paint).is_err() {
            return; // The window has closed.
        }
    }
}

pub async fn fill_bar(co: Co<Canvas>) {
    let paint = |canvas: &mut Canvas, share: f32| {
        let filled = (share * WIDTH as f32) as usize;
        for (at, pixel) in canvas.pixels[..BAR_HEIGHT * WIDTH].iter_mut().enumerate() {
            *pixel = if at % WIDTH < filled { 0xF0_A0_20 } else { 0x30_30_30 };
        }
        canvas.changed = true;
    };
    co.tween(FILL_TIME, paint).await;
}
