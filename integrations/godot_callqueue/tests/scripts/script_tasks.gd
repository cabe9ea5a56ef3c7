extends "case.gd"


class Waiter extends Node:
	func wait_for(task, notes: Array):
		notes.append(await task.wait())


func test_a_script_joins_two_of_which_the_second_ends_first():
	var calls := Calls.of(add())
	var start := Engine.get_process_frames()
	var slow = calls.start("int", FRAME * 10)
	var quick = calls.start("text", FRAME * 2)
	check([slow.is_done(), quick.is_done()], [false, false])
	check([await slow.wait(), await quick.wait()], [7, "done"])
	check([slow.is_done(), quick.is_done(), quick.cancel()], [true, true, false])
	check(Engine.get_process_frames() - start, 10)


func test_several_scripts_wait_for_one():
	var task = Calls.of(add()).start("int", 0.1)
	for i in 3:
		add("Waiter", root, Waiter.new()).wait_for(task, notes)
	await frames(10)
	check_notes([7, 7, 7])


func test_a_cancel_ends_the_work_at_once_and_gives_null():
	var calls := Calls.of(add())
	var task = calls.start("int", 3600)
	add("Waiter", root, Waiter.new()).wait_for(task, notes)
	await frames(1)
	check([task.cancel(), task.is_done(), task.cancel(), calls.running("finish")], [true, true, false, 0])
	check(await task.wait(), null)
	check_notes([null])


func test_it_gives_null_when_its_node_is_freed():
	var walker := add()
	var task = Calls.of(walker).start("unit", 3600)
	walker.queue_free()
	check([await task.wait(), task.is_done()], [null, true])


func test_the_work_goes_on_without_the_object_which_then_goes():
	var calls := Calls.of(add())
	var id := start_and_let_go(calls)
	await frames(2)
	check(calls.running("finish"), 1)
	await frames(10)
	check([calls.running("finish"), is_instance_id_valid(id)], [0, false])


func start_and_let_go(calls: Calls) -> int:
	return calls.start("int", 0.1).get_instance_id()


func test_a_waiter_that_is_freed_leaks_nothing():
	var waiter := add("Waiter", root, Waiter.new())
	waiter.wait_for(Calls.of(null).start("int", 0.1), notes)
	await frames(2)
	waiter.free()
	await frames(10)
	check_notes([])


func test_it_compiles_where_every_warning_is_an_error():
	for setting in ProjectSettings.get_property_list():
		if setting.name.begins_with("debug/gdscript/warnings/") and setting.type == TYPE_INT:
			ProjectSettings.set_setting(setting.name, 2)
			notes.append(setting.name)
	check(notes.size() > 30, true)
	await frames(2)
	check(await Calls.of(null).start("int", 0).wait(), 7)
