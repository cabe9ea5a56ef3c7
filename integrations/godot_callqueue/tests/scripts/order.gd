extends "case.gd"


func test_a_frames_order():
	var node := Hooks.new()
	var calls := Calls.of(add("Orc", root, node))
	calls.each("late", note("LATE"))
	calls.each("physics", note("PHYSICS"))
	calls.each("frame", note("next_frame"))
	await frames(2)
	var defer := func(callback):
		notes.append(callback)
		note("Godot's first").call_deferred()
		calls.push(note("ours"))
		note("Godot's second").call_deferred()
	node.on_physics = defer.bind("_physics_process")
	node.on_process = defer.bind("_process")
	calls.after(FRAME, note("timer"))
	await frame_is_over()
	notes = []
	await frame_is_over()
	var deferred := ["Godot's first", "Godot's second", "ours"]
	check_notes(["PHYSICS", "_physics_process"] + deferred + ["next_frame", "timer", "_process"]
			+ deferred + ["LATE"])


func test_physics_gives_each_step_and_time_advances_once_a_frame():
	Engine.physics_ticks_per_second = 240
	Engine.time_scale = 0.5
	var node := Hooks.new()
	var calls := Calls.of(add("Orc", root, node))
	var deltas := {physics = [], frame = [], late = []}
	for point in deltas:
		calls.each(point, func(delta): deltas[point].append(delta))
	await frames(5)
	await frame_is_over()
	for point in deltas:
		deltas[point].clear()
	var godots := {physics = [], frame = [], late = []}
	node.on_physics = func(): godots.physics.append(node.get_physics_process_delta_time())
	node.on_process = func():
		godots.frame.append(node.get_process_delta_time())
		godots.late.append(node.get_process_delta_time())
	for i in 10:
		await frame_is_over()
	check([godots.physics.size() > 30, godots.frame.size()], [true, 10])
	for point in deltas:
		check(deltas[point].size(), godots[point].size(), point)
		for i in deltas[point].size():
			check(abs(deltas[point][i] - godots[point][i]) < 1e-8, true, point)


func test_a_second_is_60_frames():
	for scale in [1.0, 0.1, 0.5, 3.0]:
		Engine.time_scale = scale
		await frames(1)
		var start := Engine.get_process_frames()
		await Calls.of(add()).after(1.0, note("timer"))
		check(Engine.get_process_frames() - start, roundi(60 / scale))


func test_work_from_the_end_of_a_frame_runs_in_that_frame():
	var calls := Calls.of(add())
	await frames(1)
	await frame_is_over()
	await frame_is_over()
	var frame := Engine.get_process_frames()
	calls.push(func(): notes.append(Engine.get_process_frames()))
	await frames(1)
	check_notes([frame])


func test_a_workers_call_runs_after_the_next_point():
	Calls.of(add()).send_from_a_worker()
	check(Engine.has_meta("sent"), false)
	await physics_frame
	check(Engine.has_meta("sent"), true)


func test_a_workers_call_does_not_put_off_the_main_threads():
	for callback in ["on_physics", "on_process"]:
		var node := Hooks.new()
		var calls := Calls.of(add("Orc", root, node))
		await frames(1)
		var last_words := func():
			calls.send_from_a_worker()
			calls.push(note("last words"))
			node.queue_free()
		node.set(callback, last_words)
		await frames(2)
		check_notes(["last words"])


func test_a_signal_resumes_its_waiter_in_the_same_frame():
	var node := add()
	Calls.of(node).wait_for(node.renamed, func(came): notes.append(came))
	await frames(1)
	node.name = "Goblin"
	note("after").call_deferred()
	await frames(1)
	check_notes(["after", true])
