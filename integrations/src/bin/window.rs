//! A winit window that sleeps when idle. Workers render a fractal, and a coroutine fills a bar.
//!
//! A click restarts the bar. With an argument, it exits after that many seconds.

use std::error::Error;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Co, Config, Sender};
use softbuffer::{Context, Surface};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{ElementState, StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::window::{Window, WindowId};

const WIDTH: usize = 480;
const HEIGHT: usize = 320;
const BAR_HEIGHT: usize = 20;
const STEPS: usize = 10;
const WORKERS: usize = 2;
/// The least time between frames, while something waits for the next one.
const FRAME: Duration = Duration::from_millis(16);

struct Canvas {
    pixels: Vec<u32>,
    changed: bool,
    quit: bool,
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

async fn fill_bar(co: Co<Canvas>) {
    for step in 0..=STEPS {
        co.with(|canvas| {
            for (at, pixel) in canvas.pixels[..BAR_HEIGHT * WIDTH].iter_mut().enumerate() {
                *pixel = if at % WIDTH < step * WIDTH / STEPS { 0xF0_A0_20 } else { 0x30_30_30 };
            }
            canvas.changed = true;
        });
        co.sleep(Duration::from_millis(200)).await;
    }
}

struct App {
    queue: CallQueue<Canvas>,
    canvas: Canvas,
    surface: Option<Surface<Rc<Window>, Rc<Window>>>,
    last_frame: Instant,
    wake_ups: u32,
}

impl App {
    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result<(), Box<dyn Error>> {
        let size = PhysicalSize::new(WIDTH as u32, HEIGHT as u32);
        let attributes = Window::default_attributes().with_title("callqueue").with_inner_size(size);
        let window = Rc::new(event_loop.create_window(attributes.with_resizable(false))?);
        let mut surface = Surface::new(&Context::new(window.clone())?, window)?;
        surface.resize(NonZeroU32::try_from(size.width)?, NonZeroU32::try_from(size.height)?)?;
        self.surface = Some(surface);

        self.queue.restart("bar", fill_bar)?;
        for first in 0..WORKERS {
            let sender = self.queue.sender();
            thread::spawn(move || render_rows(&sender, first));
        }
        Ok(())
    }

    fn draw(&mut self) -> Result<(), Box<dyn Error>> {
        let mut buffer = self.surface.as_mut().ok_or("no window")?.buffer_mut()?;
        buffer.copy_from_slice(&self.canvas.pixels);
        Ok(buffer.present()?)
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.open(event_loop).expect("the window opens");
    }

    /// Time moves on before input is handled, or a timer that the input starts would count the
    /// whole sleep that came before it.
    fn new_events(&mut self, _: &ActiveEventLoop, _: StartCause) {
        let now = Instant::now();
        self.queue.advance(now - std::mem::replace(&mut self.last_frame, now));
        self.wake_ups += 1;
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            WindowEvent::RedrawRequested => self.draw().expect("the window can be drawn"),
            WindowEvent::MouseInput { state: ElementState::Pressed, .. } => {
                self.queue.restart("bar", fill_bar).expect("room for a coroutine");
            }
            WindowEvent::CloseRequested => self.canvas.quit = true,
            _ => {}
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        let flushed = self.queue.flush_for(&mut self.canvas, FRAME / 2).expect("no endless chain");
        if let (true, Some(surface)) = (std::mem::take(&mut self.canvas.changed), &self.surface) {
            surface.window().request_redraw();
        }
        if self.canvas.quit {
            event_loop.exit();
        }
        let wake_at = self
            .queue
            .next_deadline()
            .and_then(|wait| self.last_frame.checked_add(wait.max(FRAME)));
        event_loop.set_control_flow(match wake_at {
            _ if flushed.remaining => ControlFlow::Poll,
            Some(instant) => ControlFlow::WaitUntil(instant),
            None => ControlFlow::Wait,
        });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let event_loop = EventLoop::new()?;
    let proxy = event_loop.create_proxy();
    // Sending fails only once the loop has ended.
    let queue = CallQueue::with_config(Config::new().on_wake(move || _ = proxy.send_event(())));
    if let Some(seconds) = std::env::args().nth(1) {
        queue.push_after(Duration::from_secs(seconds.parse()?), |canvas: &mut Canvas| {
            canvas.quit = true
        })?;
    }
    let canvas = Canvas { pixels: vec![0; WIDTH * HEIGHT], changed: false, quit: false };
    let mut app = App { queue, canvas, surface: None, last_frame: Instant::now(), wake_ups: 0 };
    event_loop.run_app(&mut app)?;
    println!("the loop woke {} times in {:.1?}", app.wake_ups, app.queue.now());
    Ok(())
}
