# Reloads a changed library six times, while work waits. 0.so and 1.so are its two versions.
@tool
extends Node

signal reloads

const VERSIONS := ["first", "second version"]


func _ready():
	while EditorInterface.get_resource_filesystem().is_scanning():
		await frames(1)
	await frames(10)
	reloads.connect(reload_library)
	var node: Node = ClassDB.instantiate("Worker")
	add_child(node)
	for turn in 6:
		await reload(node, turn)

	var ran: Array[String] = []
	node.start(ran, false)
	await frames(2)
	node.free()
	check(ran.back(), "first: frame")
	await frames(2)
	check(ran.back(), "first: clean-up")
	print("reloading ended")
	get_tree().quit()


func reload(node: Node, turn: int):
	print("expected: WARNING ... 2 calls and 3 coroutines ... `listen` ... `patrol` ... `watch`")
	var awaits_a_signal := turn >= 4
	if awaits_a_signal:
		print("expected: WARNING: godot-rust: TypedSignal connections")
	var version: String = VERSIONS[turn % 2]
	var ran: Array[String] = []
	var results := []
	node.start(ran, awaits_a_signal).connect(func(value): results.append(value))
	var tween := create_tween()
	tween.tween_interval(3600)
	# The reload happens inside an emit of this signal, before the listener's turn.
	var task = node.watch(reloads, tween, self)
	var wait := func(): results.append(await task.wait())
	wait.call()
	await frames(3)
	check(ran.back(), version + ": frame")

	ran.clear()
	node.defer(ran)
	# Writing into the file would change the code that is running.
	DirAccess.remove_absolute("res://loaded.so")
	DirAccess.copy_absolute("res://%d.so" % (1 - turn % 2), "res://loaded.so")
	reloads.emit()
	check([reloads.get_connections().size(), tween.finished.get_connections()], [1, []])
	tween.kill()
	node.name = "Orc%d" % turn
	await frames(3)
	check(ran, [version + ": clean-up"])
	check(results, [null, null])
	check([task.is_done(), task.cancel(), await task.wait()], [true, false, null])


func reload_library():
	var status := GDExtensionManager.reload_extension("res://worker.gdextension")
	check(status, GDExtensionManager.LOAD_STATUS_OK)


func frames(count: int):
	for i in count:
		await get_tree().process_frame


func check(got, wanted):
	if got != wanted:
		push_error("got %s, wanted %s" % [got, wanted])
