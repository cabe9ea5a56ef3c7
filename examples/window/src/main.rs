//! A winit window that sleeps when idle. Workers render a fractal, and a coroutine fills a bar.
//!
//! A click restarts the bar. With an argument, it exits after that many seconds.
//!
//! The loop touches the queue for two reasons only: `on_wake` said that there is work, or
//! `next_deadline` has passed. Other events, such as a moving mouse, cost no frame and no flush.

mod canvas;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::{Duration, Instant};

use callqueue::{CallQueue, Config, PushError};
use softbuffer::{Context, Surface};
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{ElementState, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop, EventLoopProxy};
use winit::window::{Window, WindowId};

use crate::canvas::{Canvas, HEIGHT, WIDTH, fill_bar, start_workers};

/// The least time between frames.
const FRAME: Duration = Duration::from_millis(16);

struct App {
    queue: CallQueue<Canvas>,
    canvas: Canvas,
    window: Option<Rc<Window>>,
    /// `None` while the app is suspended.
    surface: Option<Surface<Rc<Window>, Rc<Window>>>,
    needs_flush: bool,
    last_frame: Instant,
    frames: u32,
}

impl App {
    /// Work that must happen once starts here, because winit may call `resumed` many times.
    fn new(proxy: EventLoopProxy<()>) -> Result<Self, PushError> {
        // With `wake_on_local_work`, an event handler only has to queue its work, as a worker does.
        // Sending fails only once the loop has ended.
        let config = Config::new().on_wake(move || _ = proxy.send_event(()));
        let queue = CallQueue::with_config(config.wake_on_local_work(true));
        queue.restart("bar", fill_bar)?;
        start_workers(&queue.sender());
        Ok(Self {
            queue,
            canvas: Canvas { pixels: vec![0; WIDTH * HEIGHT], changed: false, quit: false },
            window: None,
            surface: None,
            needs_flush: false,
            last_frame: Instant::now(),
            frames: 0,
        })
    }

    /// Makes whichever of the window and its surface is missing.
    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result<(), Box<dyn Error>> {
        let size = PhysicalSize::new(WIDTH as u32, HEIGHT as u32);
        let window = match &self.window {
            Some(window) => window,
            None => {
                let attributes = Window::default_attributes().with_title("callqueue");
                let attributes = attributes.with_inner_size(size).with_resizable(false);
                self.window.insert(Rc::new(event_loop.create_window(attributes)?))
            }
        };
        if self.surface.is_none() {
            let mut surface = Surface::new(&Context::new(window.clone())?, window.clone())?;
            surface
                .resize(NonZeroU32::try_from(size.width)?, NonZeroU32::try_from(size.height)?)?;
            self.surface = Some(surface);
            window.request_redraw();
        }
        Ok(())
    }

    fn draw(&mut self) -> Result<(), Box<dyn Error>> {
        let Some(surface) = &mut self.surface else { return Ok(()) };
        let mut buffer = surface.buffer_mut()?;
        buffer.copy_from_slice(&self.canvas.pixels);
        Ok(buffer.present()?)
    }

    fn next_frame_at(&self) -> Option<Instant> {
        self.last_frame.checked_add(self.queue.next_deadline()?.max(FRAME))
    }

    /// Brings game time up to date, unless the last frame has only just begun.
    ///
    /// Game time stands still while the loop sleeps, and a timer counts from it. So this comes
    /// before each flush, and a handler that calls `push_after` itself must call it first.
    fn advance(&mut self) {
        let dt = self.last_frame.elapsed();
        if dt >= FRAME {
            self.queue.advance(dt);
            self.last_frame += dt;
            self.frames += 1;
        }
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.open(event_loop).expect("the window opens");
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.surface = None;
    }

    fn user_event(&mut self, _: &ActiveEventLoop, (): ()) {
        self.needs_flush = true;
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
        if self.needs_flush || self.next_frame_at().is_some_and(|at| at <= Instant::now()) {
            self.advance();
            let flushed = self.queue.flush_for(&mut self.canvas, FRAME / 2);
            self.needs_flush = flushed.expect("no endless chain").remaining;
        }
        if let (true, Some(window)) = (std::mem::take(&mut self.canvas.changed), &self.window) {
            window.request_redraw();
        }
        if self.canvas.quit {
            event_loop.exit();
        }
        event_loop.set_control_flow(match self.next_frame_at() {
            _ if self.needs_flush => ControlFlow::Poll,
            Some(instant) => ControlFlow::WaitUntil(instant),
            None => ControlFlow::Wait,
        });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let event_loop = EventLoop::new()?;
    let mut app = App::new(event_loop.create_proxy())?;
    if let Some(seconds) = std::env::args().nth(1) {
        let delay = Duration::from_secs(seconds.parse()?);
        app.queue.push_after(delay, |canvas| canvas.quit = true)?;
    }
    event_loop.run_app(&mut app)?;
    println!("{} frames in {:.1?}", app.frames, app.queue.now());
    Ok(())
}
