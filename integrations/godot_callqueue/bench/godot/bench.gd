# Times whole frames, and takes off the time of a frame with no work. So each figure holds all that its
# contestant costs, and for callqueue that includes following the nodes' pauses.
class_name Benchmark
extends SceneTree

const HOUR := 3600.0

# `--short` only shows that every contestant does its work.
var is_short := "--short" in OS.get_cmdline_user_args()
var rounds := 1 if is_short else 15
var many := 20 if is_short else 1000
var stage: Node
var counters := []


class Scripted extends Node:
	var count := 0
	var timer: SceneTreeTimer

	func bump():
		count += 1

	func count_frames():
		var frame := get_tree().process_frame
		while true:
			await frame
			count += 1

	func count_rings(bell: Bell):
		var rang := bell.rang
		while true:
			count += await rang

	func count_waits(seconds: float):
		while true:
			timer = get_tree().create_timer(seconds, false)
			await timer.timeout
			count += 1

	func count_timeouts(seconds: float):
		var child := Timer.new()
		child.timeout.connect(bump)
		add_child(child)
		child.start(seconds)

	func _exit_tree():
		# The tree would go on counting it down for the next contestant.
		if timer:
			timer.time_left = 0


class ScriptedDeferring extends Node:
	var counters: Array[Scripted]

	func _process(_delta):
		for counter in counters:
			counter.bump.call_deferred()


class Ringer extends Node:
	var signals: Array[Signal]

	func _process(_delta):
		for rang in signals:
			rang.emit(1)


func _initialize():
	await process_frame
	print("Godot ", Engine.get_version_info().string, ", ", OS.get_processor_name())
	for nodes in [many, 1]:
		await race("%d deferred calls, on %d nodes" % [many, nodes], many, {
			"GDScript": defer_in_script.bind(nodes),
			"godot-rust": defer_in_rust.bind(nodes, "GodotRust"),
			"callqueue": defer_in_rust.bind(nodes, "Callqueue"),
			"(not deferred)": defer_in_rust.bind(nodes, "AtOnce"),
		})
	await race("%d nodes' coroutines resume" % many, many, {
		"GDScript": start.bind(Scripted, many, "count_frames"),
		"godot-rust": start.bind(Counter, many, "count_frames_with_godot_rust"),
		"callqueue": start.bind(Counter, many, "count_frames"),
	})
	for bells in [many, 1]:
		await race("%d nodes' coroutines hear %d signals" % [many, bells], many, {
			"GDScript": ring.bind(Scripted, bells, "count_rings"),
			"godot-rust": ring.bind(Counter, bells, "count_rings_with_godot_rust"),
			"callqueue": ring.bind(Counter, bells, "count_rings"),
		})
	# Just under 30 frames, so that no contestant rounds it up to 31.
	await race("Timers of half a second on %d nodes" % many, many / 30.0, {
		"Timer": start.bind(Scripted, many, "count_timeouts", [0.4999]),
		"create_timer": start.bind(Scripted, many, "count_waits", [0.4999]),
		"callqueue": start.bind(Counter, many, "count_waits", [0.4999]),
	})
	await race("%d nodes' coroutines sleep" % (10 * many), 0, {
		"Timer": start.bind(Scripted, 10 * many, "count_timeouts", [HOUR]),
		"create_timer": start.bind(Scripted, 10 * many, "count_waits", [HOUR]),
		"callqueue": start.bind(Counter, 10 * many, "count_waits", [HOUR]),
	})
	quit()


func make(kind, nodes: int):
	for i in nodes:
		counters.append(kind.new())
		stage.add_child(counters[i])


func targets() -> Array:
	return range(many).map(func(i): return counters[i % counters.size()])


func defer_in_script(nodes: int):
	make(Scripted, nodes)
	var deferring := ScriptedDeferring.new()
	deferring.counters.assign(targets())
	stage.add_child(deferring)


func defer_in_rust(nodes: int, way: String):
	make(Counter, nodes)
	stage.add_child(Deferring.to(targets(), way))


func start(kind, nodes: int, method: StringName, arguments := []):
	make(kind, nodes)
	for counter in counters:
		counter.callv(method, arguments)


func ring(kind, bells: int, method: StringName):
	make(kind, many)
	var ringer := Ringer.new()
	stage.add_child(ringer)
	for i in bells:
		var bell := Bell.new()
		ringer.add_child(bell)
		ringer.signals.append(bell.rang)
	for i in many:
		counters[i].call(method, ringer.get_child(i % bells))


# The first two contestants are the rivals, and the third is ours.
# Prints each contestant's median, and its fastest and slowest turns. The turns are shuffled.
func race(title: String, counts_per_frame: float, contestants: Dictionary):
	var times := {}
	for i in rounds:
		var names := contestants.keys()
		names.shuffle()
		var empty := await time_frame(func(): pass, 0)
		for contestant in names:
			var time := await time_frame(contestants[contestant], counts_per_frame)
			times.get_or_add(contestant, []).append(time - empty)
	print("\n", title, ": µs a frame")
	var medians := []
	for contestant in contestants:
		var sorted: Array = times[contestant]
		sorted.sort()
		var median: float = sorted[rounds >> 1]
		print("  %-15s %8.1f  (%.1f to %.1f)" % [contestant, median, sorted[0], sorted[-1]])
		medians.append(median)
	print("  callqueue is %.1f times as fast as the faster rival." % (min(medians[0], medians[1]) / medians[2]))


func time_frame(set_up: Callable, counts_per_frame: float) -> float:
	const FRAMES := 60
	stage = Node.new()
	counters = []
	root.add_child(stage)
	set_up.call()
	await frames(10)
	var counted := total()
	var began := Time.get_ticks_usec()
	await frames(FRAMES)
	var time := Time.get_ticks_usec() - began
	counted = total() - counted
	if counted != roundi(counts_per_frame * FRAMES):
		push_error("%s counted %d, not %d" % [set_up, counted, counts_per_frame * FRAMES])
	stage.queue_free()
	await frames(3)
	Deferring.reset_callqueue()
	return time / float(FRAMES)


func total() -> int:
	return counters.reduce(func(sum, counter): return sum + counter.count, 0)


func frames(count: int):
	for i in count:
		await process_frame
