//! Pushes closures of 1 or 101 types, chosen when it is built. See `code-size.sh`.

use std::hint::black_box;

use callqueue::Deferrer;

const MANY: bool = matches!(option_env!("CLOSURE_TYPES"), Some(count) if count.len() > 1);
const BOXED: bool = option_env!("BOXED").is_some();

type Boxes = Vec<Box<dyn FnOnce(&mut u64)>>;

#[inline(never)]
fn push<const A: u64, const B: u64>(queue: &Deferrer<u64>, boxes: &mut Boxes, x: u64, y: u64) {
    let call = move |sum: &mut u64| *sum += (x ^ y) + A * 10 + B;
    if BOXED {
        boxes.push(Box::new(call));
    } else {
        queue.push(call).unwrap();
    }
}

fn main() {
    let (mut queue, mut boxes, mut sum) = (callqueue::CallQueue::new(), Boxes::new(), 0);
    macro_rules! push_all {
        ($($a:literal)*) => { $(push_all!($a: 0 1 2 3 4 5 6 7 8 9);)* };
        ($a:literal: $($b:literal)*) => { $(push::<$a, $b>(&queue, &mut boxes, black_box(1), black_box(2));)* };
    }
    push_all!(10: 0);
    if MANY {
        push_all!(0 1 2 3 4 5 6 7 8 9);
    }
    queue.flush(&mut sum).unwrap();
    boxes.into_iter().for_each(|call| call(&mut sum));
    println!("{sum}");
}
