extends "case.gd"


func fade(node: Node) -> Tween:
	var tween := node.create_tween()
	tween.tween_interval(0.1)
	return tween


func test_it_ends_in_the_frame_in_which_await_does():
	var tween := fade(add()).set_loops(2)
	Calls.of(null).finished(tween, func(result): notes.append([result, Engine.get_process_frames()]))
	await tween.finished
	var frame := Engine.get_process_frames()
	await frames(2)
	check_notes([[true, frame]])


func test_a_freed_actor_gives_false_although_the_tween_is_kept():
	var actor := add()
	var tween := fade(actor)
	tween.finished.connect(note("Godot's"))
	Calls.of(null).finished(tween, noting())
	await frames(2)
	actor.free()
	await frames(1)
	check_notes([false])
	await frames(10)
	check_notes([])


func test_a_kill_gives_false():
	for loops in [1, 0]:
		var tween := fade(add()).set_loops(loops)
		Calls.of(null).finished(tween, noting())
		await frames(2)
		tween.kill()
		await frames(1)
		check_notes([false])


func test_a_tween_that_is_paused_or_stopped_is_still_awaited():
	for halt in ["pause", "stop"]:
		var tween := fade(add())
		Calls.of(null).finished(tween, noting())
		await frames(2)
		tween.call(halt)
		await frames(10)
		check_notes([])
		tween.play()
		await frames(10)
		check_notes([true])


func test_a_tween_that_is_over_already_says_how_it_ended():
	var tween := fade(add())
	var killed := fade(add())
	killed.kill()
	await tween.finished
	for delay in [0, 5]:
		await frames(delay)
		Calls.of(null).finished(tween, noting())
		Calls.of(null).finished(killed, noting())
		await frames(1)
		check_notes([true, false])


func test_a_tweener_is_refused_by_name():
	expect("[panic ")
	expect("`tweener` ... takes a `Tween` ... `IntervalTweener`")
	Calls.of(null).finished(create_tween().tween_interval(0.1), noting())
	await frames(1)
	check_notes([])
