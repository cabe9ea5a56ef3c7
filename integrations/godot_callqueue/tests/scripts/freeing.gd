extends "case.gd"


func test_work_ends_with_its_node_in_the_tree_or_not():
	for in_tree in [true, false]:
		var node := add()
		var id := node.get_instance_id()
		var calls := Calls.of(node)
		calls.hold(note("clean-up"), func(): notes.append(is_instance_id_valid(id)))
		calls.after(FRAME * 2, note("timer"))
		await frames(1)
		if not in_tree:
			root.remove_child(node)
		calls.push(note("call"))
		node.free()
		await frame_is_over()
		check_notes([false, "clean-up"])
		check(calls.is_closed(), true)
		await frames(3)
		check_notes([])


func test_queue_free_in_a_physics_step():
	var node := Hooks.new()
	var calls := Calls.of(add("Orc", root, node))
	calls.sleep(0.001, note("resumed"))
	node.on_physics = func():
		node.queue_free()
		calls.push(note("deferred"))
	await frames(3)
	check_notes(["deferred"])


func test_queue_free_in_process():
	var node := add()
	node.queue_free()
	Calls.of(node).push(note("deferred"))
	await frames(2)
	check_notes(["deferred"])


func test_after_queue_free_in_a_timer_or_a_tween_no_deferred_call_runs():
	for source in [func(): return create_timer(0.01).timeout, func(): return create_tween().tween_interval(0.01).finished]:
		var node := add()
		node.renamed.connect(note("Godot's"))
		source.call().connect(func():
			notes.append("freeing")
			node.queue_free()
			node.emit_signal.call_deferred("renamed")
			Calls.of(node).push(note("ours")))
		await frames(3)
		check_notes(["freeing"])


func test_a_node_that_is_freed_inside_a_flush_runs_nothing_more():
	var node := add()
	var calls := Calls.of(node)
	Calls.of(null).after(0, func():
		notes.append("freeing")
		node.free())
	calls.after(0, note("timer"))
	calls.sleep(0, note("sleep"))
	await frames(2)
	check_notes(["freeing"])

	var other := add()
	Calls.of(other).push(func(): other.free())
	Calls.of(other).push(note("call"))
	await frames(2)
	check_notes([])


func test_a_node_is_freed_while_its_work_awaits_its_own_signals():
	var node := add()
	for awaited in [node.renamed, node.script_changed, node.tree_entered]:
		Calls.of(node).insist_on(awaited)
	Calls.of(null).wait_for(node.renamed, func(came): notes.append(came))
	await frames(1)
	node.free()
	await frames(1)
	check_notes([false])


func test_a_script_holds_on_to_the_nodes_connections():
	var node := add()
	Calls.of(node).each("frame", note("frame"))
	await frames(1)
	var connections := node.script_changed.get_connections()
	node.free()
	await frames(2)
	check_notes(["frame"])
	check(connections.size(), 1)


func test_many_nodes_come_and_go():
	var nodes := range(300).map(func(i): return add("Orc%d" % i))
	for i in nodes.size():
		Calls.of(nodes[i]).sleep(FRAME * 2, note(i))
	await frames(1)
	for i in nodes.size():
		if i % 3:
			nodes[i].free()
		else:
			check(Calls.of(nodes[i]).running("sleeper"), 1)
	await frames(2)
	check_notes(range(0, 300, 3))


func test_a_freed_node_gives_a_closed_handle():
	check(Calls.is_closed_after_free(), true)


func test_clearing_spares_children_and_later_work():
	var node := add()
	Calls.of(node).hold(note("clean-up"), note("dropped"))
	Calls.of(add("Child", node)).sleep(FRAME * 2, note("child"))
	await frames(1)
	check("`holder`" in Calls.clear(node), true)
	Calls.of(node).push(note("later"))
	await frames(1)
	check_notes(["dropped", "clean-up", "later", "child"])


func test_a_call_is_dropped_when_a_worker_frees_its_node():
	var node := Node.new()
	var calls := Calls.of(node)
	await frames(2)
	node.renamed.connect(note("Godot's"))
	node.emit_signal.call_deferred("renamed")
	calls.push(note("ours"))
	var worker := Thread.new()
	worker.start(func(): node.free())
	worker.wait_to_finish()
	await frames(1)
	check_notes([])
