# These run at several frame rates.
extends "case.gd"


func note_frame(frames: Array) -> Callable:
	return func(): frames.append(Engine.get_process_frames())


func test_a_hit_stop_ends_with_godots_unscaled_timer():
	for scale in [0.0, 0.001, 0.5, 1.0, 30.0, -1.0]:
		var godots := []
		var ours := []
		await frame_is_over()
		Engine.time_scale = scale
		create_timer(0.31, true, false, true).timeout.connect(note_frame(godots))
		Calls.unscaled(null).after(0.31, note_frame(ours))
		Calls.unscaled(add()).after(0.31, note_frame(ours))
		await create_timer(0.7, true, false, true).timeout
		check(ours, godots + godots, "at a scale of %s" % scale)


# Godot has read the scale for this frame by then, so the setting says nothing of the frame's delta.
func test_a_hit_stop_that_begins_in_a_physics_step():
	var node := Hooks.new()
	add("Orc", root, node)
	var ours := {}
	for point in ["frame", "late"]:
		Calls.of(node).each(point, func(delta): ours[point] = delta)
		Calls.unscaled(node).each(point, func(delta): ours["unscaled " + point] = delta)
	var scales := [0.0, 1.0, 0.001, 4.0, 1.0]
	node.on_physics = func(): Engine.time_scale = scales[Engine.get_process_frames() % 5]
	var timer := create_timer(100, true, false, true)
	await frame_is_over()
	for i in 40:
		var left := timer.time_left
		await frame_is_over()
		notes.append(root.get_process_delta_time())
		for point in ["frame", "late"]:
			check(abs(ours[point] - notes[i]) < 1e-8, true, point)
			check(abs(ours["unscaled " + point] - (left - timer.time_left)) < 1e-8, true, point)
	check(notes.has(0.0), true)


func test_physics_gives_it_whole_steps_at_a_scale_of_zero():
	Engine.time_scale = 0.0
	Calls.unscaled(null).each("physics", func(delta): notes.append(abs(delta - 1.0 / 60) < 1e-8))
	Calls.of(null).each("physics", func(delta): notes.append(delta == 0))
	await frames(10)
	check([notes.size() >= 6, notes.has(false)], [true, false])


func test_it_pauses_and_ends_with_its_node_and_ignores_its_speed():
	var node := add()
	Calls.set_speed(node, 0.0)
	node.process_mode = Node.PROCESS_MODE_DISABLED
	Calls.unscaled(node).sleep(0.001, note("woke"))
	await frames(3)
	check_notes([])
	node.process_mode = Node.PROCESS_MODE_INHERIT
	await frames(2)
	check_notes(["woke"])

	Calls.unscaled(node).each("frame", note("frame"))
	root.remove_child(node)
	await frames(3)
	check("`frame`" in Calls.clear(node), true)
	Calls.unscaled(node).push(note("call"))
	node.free()
	await frames(2)
	check_notes([])


func test_its_calls_keep_their_order_with_the_others():
	var node := add()
	for i in 4:
		(Calls.unscaled(node) if i % 2 else Calls.of(node)).push(note(i))
	await frames(1)
	check_notes([0, 1, 2, 3])
