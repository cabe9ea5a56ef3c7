extends "case.gd"


func test_each_way_to_end():
	for each in ["awaitable", "script_task"]:
		expect("`finish` ... /root/Orc ... no path")
		expect("`finish` ... /root/Orc ... panicked: no target")
		expect("[panic ")
		expect("18446744073709551615, which does not fit")
	var calls := Calls.of(add())
	var wanted := {
		unit = true, ok_unit = true, some_unit = true, some_signal = Signal(),
		int = 7, huge = null, text = "done", some = Vector2.RIGHT, none = null,
		ok = Vector2.UP, err = null, panic = null,
	}
	for way in wanted:
		check(await calls.finish(way, 0.05), wanted[way], way)
		var task = calls.start(way, 0.05)
		for turn in 2:
			check(await task.wait(), wanted[way], way)


func test_a_cutscene_resumes_when_its_walker_is_freed():
	var walker := add()
	create_timer(0.1).timeout.connect(walker.queue_free)
	check(await Calls.of(walker).finish("ok", 3600), null)


func test_a_cancel_gives_null():
	var walker := add()
	create_timer(0.1).timeout.connect(func(): Calls.clear(walker))
	check(await Calls.of(walker).finish("err", 3600), null)


func test_it_emits_once_and_then_lets_go_of_its_object():
	var ended := Calls.of(add()).finish("int", 0)
	ended.connect(func(value): notes.append(value))
	await frames(5)
	check_notes([7])
	check(is_instance_id_valid(ended.get_object_id()), false)


func test_it_emits_although_the_queue_is_full():
	var ended := Calls.of(add()).finish("int", 0.1)
	Calls.of(null).fill()
	check(await ended, 7)


func test_a_loop_of_instant_tasks_lets_frames_pass():
	var calls := Calls.of(add())
	var start := Engine.get_process_frames()
	while Engine.get_process_frames() < start + 2:
		check(await calls.finish("int", 0), 7)
