use std::collections::HashSet;
use std::rc::Rc;

use callqueue::Key;

use crate::allocator::measure;
use crate::support::*;

#[test]
fn push_once_keeps_the_first_call_of_a_key() {
    let (mut queue, drops) = (queue(), Counter::default());
    let pushed = [("x", 1), ("y", 2), ("x", 3)].map(|(key, n)| queue.push_once(key, drops.call(n)));
    assert_eq!((pushed, drops.get()), ([Ok(true), Ok(true), Ok(false)], 1));
    assert_eq!(flushed(&mut queue), [1, 2]);
}

#[test]
fn push_latest_moves_the_key_to_the_back_and_drops_the_old_call_at_once() {
    let (mut queue, drops) = (queue(), Counter::default());
    for (key, n) in [("x", 1), ("y", 2), ("x", 3)] {
        queue.push_latest(key, drops.call(n)).unwrap();
    }
    assert_eq!((drops.get(), flushed(&mut queue)), (1, vec![2, 3]));
}

#[test]
fn a_running_call_may_queue_its_own_key() {
    let mut queue = queue();
    let defer = queue.deferrer();
    queue.push_once("x", move |_| assert_eq!(defer.push_once("x", log(1)), Ok(true))).unwrap();
    assert_eq!(flushed(&mut queue), [1]);
}

#[test]
fn keys_belong_to_one_scope_and_are_apart_from_coroutine_names() {
    let mut queue = queue();
    let scope = queue.scope("owner");
    queue.spawn("x", ticker(1)).unwrap();
    queue.push_latest("x", log(2)).unwrap();
    assert_eq!(queue.push_once("x", log(0)), Ok(false));
    assert_eq!(scope.push_once("x", log(3)), Ok(true));
    assert_eq!(queue.running("x"), 1);
    queue.restart("x", ticker(4)).unwrap();
    assert_eq!(flushed(&mut queue), [2, 3, 4]);
}

#[test]
fn thousands_of_keys_stay_apart() {
    let mut queue = queue();
    let scopes = [queue.scope(0), queue.scope(1)];
    for pass in [true, false] {
        for n in 0..5000 {
            assert_eq!(scopes[n as usize % 2].push_once(n / 2, log(n)), Ok(pass));
        }
    }
    assert!(flushed(&mut queue).into_iter().eq(0..5000));
}

#[test]
fn keys_are_equal_by_value_and_kind() {
    let long = "x".repeat(23);
    assert_eq!(Key::from(7_u8), Key::from(7_i64));
    assert_eq!(Key::from(("a", -7_i8)), Key::from(("a", -7_isize)));
    assert_eq!(Key::from(&long), Key::from(&Key::from(long.clone())));
    let keys: [Key; 11] = [
        7.into(),
        (-7).into(),
        "7".into(),
        ("", 7).into(),
        ("é", -7).into(),
        u64::MAX.into(),
        i64::MIN.into(),
        "".into(),
        "\0".into(),
        long[1..].into(),
        (long.as_str(), 0).into(),
    ];
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len());
    let texts = keys.each_ref().map(Key::to_string);
    assert_eq!(
        texts[..7],
        ["7", "-7", "7", "#7", "é#-7", "18446744073709551615", "-9223372036854775808"]
    );
    assert_eq!(texts[9..], [long[1..].to_string(), long + "#0"]);
    assert_eq!(format!("{:?} {:?} {:>3}", keys[0], keys[2], keys[0]), r#"Key(7) Key("7")   7"#);
}

#[test]
fn short_keys_need_no_allocation() {
    assert_eq!(measure(|| drop(Key::from(("twenty-two bytes long.", u64::MAX)))).allocations, 0);
}

/// `src/steps/tests.rs` bounds the steps that this takes.
#[test]
fn a_key_is_found_quickly_among_coroutines_of_the_same_name() {
    let queue = queue();
    (0..40_000).for_each(|_| drop(queue.spawn("x", idle).unwrap()));
    assert_eq!((0..40_000).filter(|&n| queue.push_once("x", log(n)).unwrap()).count(), 1);
}

#[test]
fn keys_whose_hashes_collide_stay_apart() {
    // Hashes have 31 bits, so this many keys are all but certain to hold a pair.
    let queue = limited(usize::MAX);
    let mut random = fastrand::Rng::with_seed(1);
    assert!((0..200_000).all(|_| queue.push_once(random.u64(..), |_| ()).unwrap()));
}

#[test]
fn the_destructor_of_a_refused_replacement_may_cancel_the_call_it_was_to_replace() {
    for key in ["short", "a key that is too long to lie in its slot"] {
        let mut queue = limited(4 * PAGE);
        let scope = Rc::new(queue.scope("scope"));
        scope.push_latest(key, log(1)).unwrap();
        let inner = scope.clone();
        let guard = on_drop(move || {
            inner.clear();
            inner.push_latest(key, log(2)).unwrap();
        });
        out_of_memory(scope.push_latest(key, holding((guard, [0_u8; 4 * PAGE]), 3)));
        assert_eq!(flushed(&mut queue), [2]);
    }
}
