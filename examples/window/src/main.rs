//! A winit window that sleeps when idle. Workers render a fractal, and a coroutine fills a bar.
//!
//! A click restarts the bar. With an argument, it exits after that many seconds.
//!
//! `about_to_wait` has the whole loop. Other handlers only queue their work, as the workers do.

mod canvas;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::Duration;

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
}

impl App {
    /// Work that must happen once starts here, because winit may call `resumed` many times.
    fn new(proxy: EventLoopProxy<()>) -> Result<Self, PushError> {
        // Sending fails only once the loop has ended.
        let wake = move || _ = proxy.send_event(());
        let queue = CallQueue::with_config(Config::new().on_wake(wake));
        queue.restart("bar", fill_bar)?;
        start_workers(&queue.sender());
        Ok(Self {
            queue,
            canvas: Canvas { pixels: vec![0; WIDTH * HEIGHT], changed: false, quit: false },
            window: None,
            surface: None,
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
}

impl ApplicationHandler for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.open(event_loop).expect("the window opens");
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.surface = None;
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
        self.queue.catch_up(FRAME);
        self.queue.flush_for(&mut self.canvas, FRAME / 2).expect("no endless chain");
        if let (true, Some(window)) = (std::mem::take(&mut self.canvas.changed), &self.window) {
            window.request_redraw();
        }
        if self.canvas.quit {
            event_loop.exit();
        }
        let deadline = self.queue.next_deadline();
        event_loop.set_control_flow(deadline.map_or(ControlFlow::Wait, ControlFlow::wait_duration));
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
    Ok(())
}
