extends "case.gd"


class Sage extends Node:
	signal spoke

	func at_once(number): return number + 1
	func nothing(_number): pass
	func an_object(_number): return Engine
	func a_signal(_number): return spoke
	func a_function(number): return await six_frames(number) * 2
	func a_rust_task(_number): return Calls.of(self).finish("int", 0.1)

	func another_objects_signal(other):
		await get_tree().process_frame
		await other.renamed

	func six_frames(number):
		for i in 6:
			await get_tree().process_frame
		return number + 2


func test_it_gives_what_await_gives_in_the_same_frame():
	var sage := add("Sage", root, Sage.new())
	var cases := [["at_once"], ["nothing"], ["an_object"], ["six_frames"], ["a_function"], ["a_rust_task"],
			["a_signal"], ["a_signal", 1], ["a_signal", 1, "two"]]
	for each in cases:
		create_timer(0.05).timeout.connect(sage.emit_signal.bindv(["spoke"] + each.slice(1)))
		Calls.of(null).ask(sage, each[0], [5], func(it): notes.append([it, Engine.get_process_frames()]))
		var godots = [await sage.call(each[0], 5), Engine.get_process_frames()]
		await frames(5)
		check_notes([godots])


func test_it_gives_none_if_the_object_is_freed_first():
	# Godot leaks a function that is freed while it awaits another, so `a_function` is not here.
	for method in ["six_frames", "a_signal", "a_rust_task"]:
		var sage := add("Sage", root, Sage.new())
		Calls.of(null).ask(sage, method, [5], noting())
		await frames(3)
		check_notes([])
		sage.free()
		await frames(1)
		check_notes(["None"])


func test_an_object_that_is_freed_before_the_call_gives_none():
	var sage := Sage.new()
	Calls.of(null).ask(sage, "at_once", [5], noting())
	sage.free()
	await frames(1)
	check_notes(["None"])


func test_it_gives_none_if_what_the_function_awaits_is_freed():
	var other := add()
	Calls.of(null).ask(add("Sage", root, Sage.new()), "another_objects_signal", [other], noting())
	await frames(3)
	other.free()
	await frames(1)
	check_notes(["None"])


func test_a_result_outlasts_a_pause_and_its_object():
	var sage := add("Sage", root, Sage.new())
	var asker := add()
	Calls.of(asker).ask(sage, "six_frames", [5], noting())
	await frames(1)
	asker.process_mode = Node.PROCESS_MODE_DISABLED
	await frames(10)
	sage.free()
	await frames(2)
	check_notes([])
	asker.process_mode = Node.PROCESS_MODE_INHERIT
	await frames(1)
	check_notes([7])


func test_a_missing_method_is_a_failure_with_its_name():
	expect("[panic ")
	expect("`asker` ... panicked ... dance")
	Calls.of(null).ask(add(), "dance", [], noting())
	await frames(1)
	check_notes([])
