extends "case.gd"


func test_every_callback_may_defer():
	var node := Eager.new()
	var ran := node.ran
	root.add_child(node)
	check(node.get_child_count(true), 0)
	node.renamed.connect(node.on_signal)
	node.name = "Orc"
	check(ran, [])
	await frame_is_over()
	check(ran, ["init", "enter_tree", "ready", "signal", "init's coroutine", "flush"])
	ran.clear()
	root.remove_child(node)
	await frames(1)
	check(ran, ["exit_tree"])
	node.free()


func test_a_coroutine_from_init_waits_for_the_tree():
	var node := Eager.new()
	await frames(3)
	check(node.ran, ["init"])
	root.add_child(node)
	await frame_is_over()
	check("init's coroutine" in node.ran, true)


func test_a_first_use_on_the_way_out_of_the_tree():
	Calls.of(null)
	var parent := add()
	var node := add("Child", parent)
	parent.child_exiting_tree.connect(func(child): Calls.of(child).each("frame", note("frame")))
	parent.remove_child(node)
	await frames(3)
	check_notes([])
	root.add_child(node)
	await frames(1)
	check_notes(["frame"])


func test_a_copy_or_a_saved_scene_takes_nothing_along():
	var node := add()
	Calls.of(node).sleep(FRAME * 2, note("woke"))
	node.duplicate().free()
	var scene := PackedScene.new()
	scene.pack(node)
	check(scene.get_state().get_connection_count(), 0)
	scene.instantiate().free()
	await frames(3)
	check_notes(["woke"])


func test_work_from_before_the_main_loop():
	await frames(2)
	check(Engine.has_meta("early"), true)


func test_another_thread_is_told_to_use_a_sender():
	check("sender()" in Calls.message_on_another_thread(), true)


func test_a_class_may_have_a_connect_of_its_own():
	var node := add("Client", root, Client.new())
	Calls.of(node).push(note("ran"))
	await frames(1)
	Calls.of(node).push(note("ran after the free"))
	node.free()
	await frames(1)
	check_notes(["ran"])
