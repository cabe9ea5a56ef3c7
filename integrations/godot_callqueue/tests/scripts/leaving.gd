# A node that leaves the tree while a flush is under way.
extends "case.gd"


func test_a_physics_coroutine_removes_an_enemy_whose_own_comes_next():
	var enemy := add("Enemy", root, Hooks.new())
	var remove := func(_delta = 0):
		if enemy.is_inside_tree():
			root.remove_child(enemy)
	Calls.of(add("Hero")).each("physics", remove)
	Calls.of(enemy).each("physics", func(_delta): notes.append(enemy.is_inside_tree()))
	await frames(3)
	check_notes([])
	Calls.clear(root.get_node("Hero"))
	root.add_child(enemy)
	await frames(2)
	check_notes([true, true])


func test_a_timer_removes_an_enemy_whose_own_is_due_in_the_same_frame():
	for delay in [FRAME / 2, FRAME * 0.75]:
		var enemy := add("Enemy")
		Calls.of(null).after(FRAME / 2, root.remove_child.bind(enemy))
		Calls.of(enemy).after(delay, func(): notes.append(enemy.is_inside_tree()))
		await frames(3)
		check_notes([])
		root.add_child(enemy)
		await frames(2)
		check_notes([true])


func test_a_coroutine_reloads_the_scene():
	var level := Node.new()
	add("Enemy", level).owner = level
	var scene := PackedScene.new()
	scene.pack(level)
	level.free()
	change_scene_to_packed(scene)
	await scene_changed
	Calls.of(null).sleep(FRAME, change_scene_to_packed.bind(scene))
	Calls.of(current_scene.get_node("Enemy")).sleep(FRAME, note("enemy"))
	await scene_changed
	await frames(2)
	check_notes([])


func test_a_node_that_is_reparented_in_a_flush_misses_nothing():
	var rooms := [add("Hall"), add("Cellar")]
	var node := add("Orc", rooms[0])
	var move := func(_delta): node.reparent(rooms[int(node.get_parent() == rooms[0])])
	for point in ["physics", "frame", "late"]:
		Calls.of(null).each(point, move)
		Calls.of(node).each(point, note(point))
	await frames(2)
	notes = []
	Calls.of(node).after(FRAME * 10, note("timer"))
	await frames(10)
	check(["physics", "frame", "late", "timer"].map(notes.count), [10, 10, 10, 1])


func test_a_first_use_on_the_way_out_in_a_flush():
	var parent := add()
	var node := add("Child", parent)
	parent.child_exiting_tree.connect(
			func(child): Calls.of(child).hold(note("clean-up"), Callable()), CONNECT_ONE_SHOT)
	Calls.of(null).push(parent.remove_child.bind(node))
	await frames(2)
	node.free()
	await frames(1)
	# It would have a clean-up if it had started.
	check_notes([])
