//! A listener that refuses a value is reported once, until it has been read.

use crate::support::*;

#[derive(Message, EntityEvent, Clone)]
struct Ping(Entity);

type Listen = fn(&mut World, Entity) -> Listener<Ping>;

const FIRST_LINE: u32 = line!() + 2;
const LISTENS: [Listen; 3] = [
    |world, _| world.listen(),
    |world, _| world.listen_for(),
    |world, entity| world.listen_to(entity),
];

fn ping(game: &mut Game, entity: Entity, count: usize) {
    for _ in 0..count {
        game.world().write_message(Ping(entity));
        game.world().trigger(Ping(entity));
    }
    game.run(1);
}

#[test]
fn each_full_listener_is_reported_once_by_its_line_and_the_others_still_hear() {
    for (line, listen) in (FIRST_LINE..).zip(LISTENS) {
        let mut game = Game::new();
        let entity = game.app.add_message::<Ping>().world_mut().spawn_empty().id();
        let [mut small, mut large] = [(); 2].map(|()| listen(game.world(), entity));
        let (mut medium, other_line) = (game.world().listen_for::<Ping>(), line!());
        small.set_backlog(2);
        medium.set_backlog(5);
        let expect_report = |game: &Game, line| {
            assert_mentions(&game.only_error(), &["::Ping`", &format!("{}:{line}:", file!())]);
        };

        ping(&mut game, entity, 4);
        expect_report(&game, line);
        ping(&mut game, entity, 1);
        assert!(game.errors().is_empty());
        ping(&mut game, entity, 3);
        expect_report(&game, other_line);

        assert_eq!(heard(&mut small).len(), 2);
        ping(&mut game, entity, 2);
        assert!(game.errors().is_empty());
        ping(&mut game, entity, 2);
        expect_report(&game, line);
        assert_eq!((heard(&mut medium).len(), heard(&mut large).len()), (5, 12));
    }
}

#[test]
fn listeners_from_one_line_share_a_report_and_another_line_gets_its_own() {
    let mut game = Game::new();
    let entity = game.world().spawn_empty().id();
    let mut crowd = Vec::from_iter((0..100).map(|_| game.world().listen::<Ping>()));
    crowd.iter_mut().zip(1..).for_each(|(listener, backlog)| listener.set_backlog(backlog));
    let mut loner = game.world().listen::<Ping>();
    loner.set_backlog(150);
    for _ in 0..2 {
        ping(&mut game, entity, 120);
        assert_mentions(&game.only_error(), &["::Ping`"]);
    }
}

#[test]
fn a_listener_that_nobody_reads_is_bounded_by_default() {
    #[derive(Message, Clone)]
    struct Chunk(#[expect(dead_code)] [u8; 1024]);

    let mut game = Game::new();
    let mut chunks = game.world().listen::<Chunk>();
    for _ in 0..10 {
        game.world().write_message_batch(vec![Chunk([0; 1024]); 1000]);
        game.run(1);
    }
    assert_mentions(&game.only_error(), &["::Chunk`"]);
    assert_eq!(heard(&mut chunks).len(), 4096);
}
