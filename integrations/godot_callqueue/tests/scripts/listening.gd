extends "case.gd"

signal rang(times)


class Bell extends RefCounted:
	signal rang


# GDScript's way to hear every emit.
func await_each(awaited: Signal, heard: Array):
	while true:
		heard.append([await awaited])


func test_it_hears_what_a_loop_of_awaits_hears():
	var node := add()
	var godots := []
	await_each(rang, godots)
	Calls.of(node).listen(rang, noting())
	rang.emit("before the start")
	await frames(1)
	for i in 3:
		rang.emit(i)
	await frames(1)
	check(notes.size(), 4)
	paused = true
	await frames(1)
	for i in 3:
		rang.emit("paused %d" % i)
	await frames(3)
	check(notes.size(), 4)
	paused = false
	await frames(1)
	check(godots.size(), 7)
	check_notes(godots)


func test_it_resumes_in_the_frame_of_the_emit():
	Calls.of(add()).listen(rang, noting())
	await frames(1)
	rang.emit(1)
	await frame_is_over()
	check_notes([[1]])


func test_a_typed_signal_gives_its_parameters():
	var target := add("Target", root, Target.new())
	Calls.of(null).listen_to_hits(target, noting())
	Calls.of(null).listen(target.hit, noting())
	check(target.hit_itself(5), 5)
	await frames(1)
	check_notes([5, [5, "itself"]])


func test_arguments_of_the_wrong_type_are_logged_and_harm_no_other_listener():
	expect("[panic ")
	expect("a panic while passing a signal's arguments")
	var target := add("Target", root, Target.new())
	Calls.of(null).listen_to_hits(target, noting())
	Calls.of(null).listen(target.hit, noting())
	target.hit.emit("hard", "Orc")
	await frames(1)
	target.hit.emit(2, "Orc")
	await frames(1)
	check_notes([["hard", "Orc"], 2, [2, "Orc"]])


func test_it_gives_what_it_holds_and_then_none_after_a_free():
	var node := Node.new()
	Calls.of(null).listen(node.renamed, noting())
	node.renamed.emit()
	node.free()
	await frames(1)
	check_notes([[], "None"])


func test_it_does_not_keep_its_object_alive():
	var bell := Bell.new()
	var id := bell.get_instance_id()
	Calls.of(null).listen(bell.rang, noting())
	await frames(1)
	bell = null
	check(is_instance_id_valid(id), false)
	await frames(1)
	check_notes(["None"])


func test_a_signal_that_is_gone_or_never_was_gives_none():
	expect("nonexistent signal 'rung'")
	var gone := Bell.new().rang
	await frames(1)
	for each in [gone, Signal(), Signal(self, "rung")]:
		Calls.of(null).listen(each, noting())
	await frame_is_over()
	check_notes(["None", "None", "None"])


func test_the_last_to_be_dropped_disconnects_by_the_next_frame():
	var nodes := [add("A"), add("B")]
	for node in nodes:
		Calls.of(node).listen(rang, note(node.name))
	Calls.clear(nodes[0])
	await frames(1)
	rang.emit(0)
	await frames(1)
	check_notes([&"B"])
	Calls.clear(nodes[1])
	await frames(1)
	check(rang.get_connections(), [])

	Calls.of(nodes[0]).listen(rang, noting())
	rang.emit(1)
	await frames(1)
	check_notes([[1]])


func test_one_that_joins_during_an_emit_hears_only_later_ones():
	var godots := []
	var join := func(_times):
		await_each(rang, godots)
		Calls.of(null).listen(rang, noting())
	rang.connect(join, CONNECT_ONE_SHOT)
	Calls.of(null).listen(rang, func(_arguments): pass)
	rang.emit(1)
	rang.emit(2)
	await frames(1)
	check(godots, [[2]])
	check_notes(godots)


func test_a_script_may_cut_all_connections():
	var node := add()
	Calls.of(node).listen(rang, noting())
	rang.disconnect(rang.get_connections()[0].callable)
	rang.emit(1)
	await frames(1)
	Calls.clear(node)
	await frames(1)
	check_notes([])


func test_another_thread_is_told_to_defer_its_emit():
	expect("[panic ")
	expect("Error calling from signal")
	Calls.of(null).listen(rang, noting())
	var worker := Thread.new()
	worker.start(func():
		rang.emit("at once")
		rang.emit.call_deferred("deferred"))
	worker.wait_to_finish()
	await frames(1)
	check_notes([["deferred"]])


func test_a_full_listener_is_logged_once_and_the_others_hear_all():
	expect("a listener of `hit` on `/root/Target` is full")
	var target := add("Target", root, Target.new())
	var all := []
	Calls.of(null).listen_to_few(target.hit, 3, noting())
	Calls.of(null).listen_to_hits(target, func(damage): all.append(damage))
	for turn in 2:
		for i in 10:
			target.hit.emit(i, "Orc")
		await frames(1)
		check_notes([0, 1, 2])
	check(all, range(10) + range(10))
