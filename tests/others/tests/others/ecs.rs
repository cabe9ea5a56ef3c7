//! A scope as a component, in an ECS that wants its components to be `Send` and `Sync`.

use std::time::Duration;

use callqueue::{CallQueue, Scope};
use hecs::World;
use send_wrapper::SendWrapper;

type Calls = SendWrapper<Scope<World>>;

#[test]
fn despawning_a_hecs_entity_ends_its_work_also_from_inside_that_work() {
    let (mut queue, mut world) = (CallQueue::<World>::new(), World::new());
    let [killed, expiring, survivor] = [1, 1, 3].map(|lifetime| {
        let entity = world.reserve_entity();
        let calls = Calls::new(queue.scope(("orc", entity.to_bits())));
        calls.spawn("patrol", async |_| std::future::pending::<()>().await).unwrap();
        let despawn = move |world: &mut World| world.despawn(entity).unwrap();
        calls.push_after(Duration::from_secs(lifetime), despawn).unwrap();
        world.insert_one(entity, calls).unwrap();
        entity
    });
    world.despawn(killed).unwrap();
    assert_eq!(queue.running("patrol"), 2);

    queue.advance(Duration::from_secs(2));
    queue.flush(&mut world).unwrap();
    assert_eq!((world.contains(expiring), world.contains(survivor)), (false, true));
    assert_eq!(queue.running("patrol"), 1);
}
