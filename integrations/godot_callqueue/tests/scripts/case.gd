# What the test scripts extend. It runs the one function that the command line names.
extends SceneTree

const FRAME := 1.0 / 60.0

# Emitted once a frame, after the other nodes' `_process` and before the deferred calls.
signal frame_ends

var notes := []
var _last_frame_over := -1


# A node that passes its callbacks on.
class Hooks extends Node:
	var on_physics := func(): pass
	var on_process := func(): pass

	func _physics_process(_delta): on_physics.call()
	func _process(_delta): on_process.call()


func _initialize():
	var last := Hooks.new()
	last.process_mode = Node.PROCESS_MODE_ALWAYS
	last.process_priority = 1000
	last.on_process = frame_ends.emit
	root.add_child(last)
	await frame_ends
	var test := OS.get_cmdline_user_args()[0]
	await call(test)
	print(test, " ended")
	quit()


func frames(count: int):
	for i in count:
		await frame_ends


# Waits until after LATE. That has a timer too, which must be older than this one.
func frame_is_over():
	if _last_frame_over == Engine.get_process_frames():
		await process_frame
	await create_timer(0, true, false, true).timeout
	_last_frame_over = Engine.get_process_frames()


func add(node_name := "Orc", parent: Node = root, node := Node.new()) -> Node:
	node.name = node_name
	parent.add_child(node)
	return node


# A callable that notes `what`, and takes a delta or nothing.
func note(what) -> Callable:
	return func(_delta = 0): notes.append(what)


# A callable that notes its argument.
func noting() -> Callable:
	return func(value): notes.append(value)


func check(got, wanted, what := ""):
	if typeof(got) != typeof(wanted) or got != wanted:
		push_error("%s got %s, wanted %s" % [what, got, wanted])


func check_notes(wanted: Array):
	check(notes, wanted)
	notes = []


# Announces one error or warning, which must hold each part between " ... ".
func expect(parts: String):
	print("expected: ", parts)
