//! Runs the app in a real event loop, and adds the events that a desktop seldom sends on cue.
//! There is one test, because a process can make only one event loop.
#![cfg(target_os = "linux")]

use std::thread;
use std::time::Instant;

use winit::dpi::PhysicalPosition;
use winit::event::{DeviceId, MouseButton};
use winit::platform::pump_events::EventLoopExtPumpEvents;
use winit::platform::x11::EventLoopBuilderExtX11;

use super::*;

/// Passes winit's events on to the app, and adds `input` to the next turn of the loop.
struct Driver {
    app: App,
    input: Option<WindowEvent>,
}

impl ApplicationHandler for Driver {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.app.resumed(event_loop);
        let window = self.app.window.clone().unwrap();
        self.app.resumed(event_loop);
        self.app.suspended(event_loop);
        self.app.resumed(event_loop);
        assert_eq!(self.app.surface.as_ref().unwrap().window().id(), window.id());
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, id: WindowId, event: WindowEvent) {
        self.app.window_event(event_loop, id, event);
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        if let Some(event) = self.input.take() {
            self.app.window_event(event_loop, WindowId::dummy(), event);
        }
        self.app.about_to_wait(event_loop);
    }
}

#[test]
#[ignore = "needs an X server, such as xvfb-run's"]
fn resuming_again_and_moving_the_mouse_add_no_work_but_a_click_does() {
    let mut event_loop = EventLoop::builder().with_any_thread(true).build().unwrap();
    let mut driver = Driver { app: App::new(event_loop.create_proxy()).unwrap(), input: None };
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut turn = |driver: &mut Driver, input| {
        assert!(Instant::now() < deadline, "the loop is stuck");
        thread::sleep(FRAME);
        driver.input = input;
        event_loop.pump_app_events(Some(Duration::ZERO), driver);
    };

    driver.app.queue.set_profiling(true);
    // A row is all black only until it has arrived.
    let is_painted = |app: &App| app.canvas.pixels.chunks(WIDTH).all(|row| row != [0; WIDTH]);
    while !is_painted(&driver.app) || driver.app.queue.running("bar") > 0 {
        turn(&mut driver, None);
    }
    // A wake may still be on its way.
    turn(&mut driver, None);

    let profile = driver.app.queue.take_profile();
    let paints = profile.rows.iter().filter(|row| row.name.contains("render_rows"));
    assert_eq!(paints.map(|row| row.runs).sum::<usize>(), HEIGHT - canvas::BAR_HEIGHT);

    let device_id = DeviceId::dummy();
    for x in 0..20 {
        let position = PhysicalPosition::new(x.into(), 0.0);
        turn(&mut driver, Some(WindowEvent::CursorMoved { device_id, position }));
    }
    assert!(driver.app.queue.take_profile().rows.is_empty());
    assert_eq!(driver.app.queue.next_deadline(), None);

    let full = driver.app.canvas.pixels[WIDTH - 1];
    let (state, button) = (ElementState::Pressed, MouseButton::Left);
    turn(&mut driver, Some(WindowEvent::MouseInput { device_id, state, button }));
    while driver.app.canvas.pixels[WIDTH - 1] == full {
        turn(&mut driver, None);
    }
}
