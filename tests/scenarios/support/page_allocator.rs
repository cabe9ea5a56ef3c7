//! A page allocator that counts, refuses on request, and checks what it gets back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::{Arc, Mutex};

type Refuses = Box<dyn Fn(Request) -> bool + Send + Sync>;

#[derive(Clone, Copy)]
pub struct Request {
    /// How many requests came before it.
    pub number: usize,
    /// The bytes that the allocator would have out if it agreed.
    pub total: usize,
}

pub struct Pages {
    refuses: Refuses,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    requests: usize,
    /// The address and layout of each block that is out.
    blocks: Vec<(usize, Layout)>,
}

impl Books {
    fn held(&self) -> usize {
        self.blocks.iter().map(|(_, layout)| layout.size()).sum()
    }
}

impl Pages {
    pub fn refusing(refuses: impl Fn(Request) -> bool + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { refuses: Box::new(refuses), books: Mutex::default() })
    }

    pub fn requests(&self) -> usize {
        self.books.lock().unwrap().requests
    }

    pub fn held(&self) -> usize {
        self.books.lock().unwrap().held()
    }
}

// SAFETY: it passes everything on to the system allocator, or reports failure. It never unwinds.
unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mut books = self.books.lock().unwrap();
        let request = Request { number: books.requests, total: books.held() + layout.size() };
        books.requests += 1;
        if (self.refuses)(request) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are the same.
        let block = unsafe { System.alloc(layout) };
        books.blocks.push((block.addr(), layout));
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let blocks = &mut self.books.lock().unwrap().blocks;
        let Some(index) = blocks.iter().position(|&out| out == (block.addr(), layout)) else {
            eprintln!("{block:?} was not allocated with {layout:?}");
            std::process::abort();
        };
        blocks.swap_remove(index);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(block, layout) }
    }
}
