extends "case.gd"


# The log of this one must be empty. The clean-ups would log an error if they ran.
func test_quitting_with_work_waiting():
	var node := add("Orc", root, Eager.new())
	for calls in [Calls.of(node), Calls.of(null)]:
		calls.insist_on(node.renamed)
		calls.insist_on(node_renamed)
		calls.hold(Engine.set_meta.bind("not a name", 0), Callable())
		calls.after(3600, note("timer"))
		calls.each("late", note("late"))
		cutscene(calls.finish("int", 3600))
	await frames(2)
	check_notes(["late", "late", "late", "late"])


# Godot leaks any object that a waiting function holds at quit, so this gets only the signal.
func cutscene(ended: Signal):
	await ended


class Loops extends Node:
	static func an_hour() -> Signal:
		return Calls.of(null).finish("int", 3600)

	static func on_signals():
		while true:
			await an_hour()
			push_error("resumed")

	static func on_objects():
		while true:
			var task = Calls.of(null).start("int", 3600)
			await task.wait()
			push_error("resumed")

	func _ready():
		var task = Calls.of(self).start("int", 3600)
		await task.wait()
		push_error("resumed")


func test_quitting_resumes_no_script():
	Loops.on_signals()
	Loops.on_objects()
	var node := add("Loops", root, Loops.new())
	await frames(2)
	check([Calls.of(null).running("finish"), Calls.of(node).running("finish")], [2, 1])


func test_quitting_with_listeners_waiting():
	var tween := create_tween()
	tween.tween_interval(3600)
	for calls in [Calls.of(add()), Calls.of(null)]:
		calls.listen(process_frame, note("frame"))
		calls.listen(Input.joy_connection_changed, note("joypad"))
		calls.finished(tween, note("tween"))
		calls.ask(self, "cutscene", [node_renamed], note("cutscene"))
	await frames(2)
	check_notes(["frame", "frame", "frame", "frame"])


func test_handles_are_closed_until_the_last_stage_and_then_start_afresh():
	expect("WARNING ... `finish` ... `holder`")
	var node := add()
	var connections := [process_frame, physics_frame, node_added, node_removed, node.script_changed,
			node.renamed]
	var count := func(): return connections.map(func(each): return each.get_connections().size())
	var before: Array = count.call()
	var old := Calls.of(node)
	old.hold(note("clean-up"), note("dropped"))
	var ended := old.finish("int", 3600)
	var task = old.start("int", 3600)
	old.listen(node.renamed, note("renamed"))
	await frames(1)
	old.push(note("call"))
	Calls.shut_down()
	check_notes(["dropped", "clean-up"])
	check([old.is_closed(), Calls.of(node).is_closed(), Calls.of(null).is_closed()], [true, true, true])
	check(count.call(), before)
	check([task.is_done(), task.cancel(), await task.wait()], [true, false, null])
	check(await ended, null)

	Calls.last_stage()
	check([old.is_closed(), Calls.of(node).is_closed()], [true, false])
	await Calls.of(node).after(0.1, note("timer"))
	check_notes(["timer"])
