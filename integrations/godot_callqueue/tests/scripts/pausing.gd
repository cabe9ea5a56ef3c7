extends "case.gd"

const MODES := [
	Node.PROCESS_MODE_INHERIT, Node.PROCESS_MODE_INHERIT, Node.PROCESS_MODE_PAUSABLE,
	Node.PROCESS_MODE_WHEN_PAUSED, Node.PROCESS_MODE_ALWAYS, Node.PROCESS_MODE_DISABLED,
]


# Each node is a `Timer`, and has one of our timers with the same wait. They must end in the same frames.
func test_timers_keep_pace_with_godots():
	for seed_number in 12:
		var random := RandomNumberGenerator.new()
		random.seed = seed_number
		var nodes := []
		var godots := []
		var ours := []
		for i in 8:
			var timer := Timer.new()
			timer.one_shot = true
			timer.timeout.connect(func(): godots.append([Engine.get_process_frames(), i]))
			nodes.append(add("Timer%d" % i, nodes[random.randi() % i] if i > 1 else root, timer))
		for frame in 500:
			for i in nodes.size():
				if nodes[i].is_stopped() and nodes[i].is_inside_tree():
					# No sum of deltas equals this, where the two would round in different ways.
					var wait := (random.randi_range(0, 40) + 0.5) * FRAME / 4
					nodes[i].start(wait)
					Calls.of(nodes[i]).after(wait, func(): ours.append([Engine.get_process_frames(), i]))
			for change in random.randi() % 3:
				meddle(random, nodes)
			await frame_ends
		godots.sort()
		ours.sort()
		check(ours, godots, "seed %d" % seed_number)
		check(ours.size() > 50, true, "too few timers ended")
		for node in nodes:
			if is_instance_valid(node):
				node.free()


func meddle(random: RandomNumberGenerator, nodes: Array):
	var node: Node = nodes[random.randi() % nodes.size()]
	var parent: Node = nodes[random.randi() % nodes.size()] if random.randi() % 2 else root
	match random.randi() % 8:
		0: paused = not paused
		1: Engine.time_scale = [0.0, 0.25, 0.5, 1.0, 2.0, 3.0][random.randi() % 6]
		2, 3: node.process_mode = MODES[random.randi() % MODES.size()]
		4:
			if node.get_parent():
				node.get_parent().remove_child(node)
		_:
			if parent != node and not node.is_ancestor_of(parent):
				if node.get_parent():
					node.reparent(parent)
				else:
					parent.add_child(node)


func test_a_sleep_waits_out_a_pause_and_a_menu_goes_on():
	var level := add("Level")
	var menu := add("Menu")
	menu.process_mode = Node.PROCESS_MODE_WHEN_PAUSED
	Calls.of(add("Orc", level)).sleep(FRAME * 10, note("orc"))
	Calls.of(menu).sleep(FRAME * 5, note("menu"))
	Calls.of(null).sleep(FRAME * 20, note("global"))
	await frames(6)
	paused = true
	await frames(30)
	check_notes(["menu", "global"])
	paused = false
	level.process_mode = Node.PROCESS_MODE_DISABLED
	await frames(30)
	level.process_mode = Node.PROCESS_MODE_INHERIT
	await frames(3)
	check_notes([])
	await frames(1)
	check_notes(["orc"])


func test_a_nodes_sleep_is_a_timer_that_pauses_and_a_global_one_a_timer_that_does_not():
	var ended := {}
	var end := func(what): ended[what] = Engine.get_process_frames()
	await frame_is_over()
	create_timer(0.11, false).timeout.connect(end.bind("pausing timer"))
	create_timer(0.11).timeout.connect(end.bind("default timer"))
	Calls.of(add()).sleep(0.11, end.bind("node"))
	Calls.of(null).sleep(0.11, end.bind("global"))
	await frame_is_over()
	paused = true
	for i in 20:
		await frame_is_over()
	paused = false
	await frames(20)
	check([ended.node, ended.global], [ended["pausing timer"], ended["default timer"]])
	check(ended.node - ended.global, 20)


func test_a_pause_in_the_frame_of_a_spawn_holds_the_start():
	Calls.of(add()).begin(note("node"))
	Calls.of(null).begin(note("global"))
	paused = true
	await frames(3)
	check_notes(["global"])
	paused = false
	await frames(1)
	check_notes(["node"])


func test_phases_stop_with_their_node():
	var node := add()
	Calls.of(node).each("physics", note("physics"))
	Calls.of(node).each("late", note("late"))
	await frames(2)
	node.process_mode = Node.PROCESS_MODE_DISABLED
	await frame_is_over()
	notes = []
	await frames(5)
	check_notes([])
	node.process_mode = Node.PROCESS_MODE_INHERIT
	await frames(3)
	check([notes.count("physics") >= 2, notes.count("late") >= 2], [true, true])


func test_a_node_that_leaves_the_tree_misses_the_frames_other_steps():
	Engine.physics_ticks_per_second = 240
	var node := add()
	await frames(3)
	Calls.of(node).each("physics", func(_delta):
		notes.append("step")
		root.remove_child(node))
	await frames(3)
	check_notes(["step"])
	node.free()


func test_a_node_that_blocks_its_signals_is_still_followed():
	var node := add()
	node.set_block_signals(true)
	Calls.of(node).each("frame", note("frame"))
	await frames(1)
	root.remove_child(node)
	await frames(3)
	check_notes(["frame"])
	node.free()


func test_a_regeneration_never_doubles():
	var node := Node.new()
	node.tree_entered.connect(func(): Calls.of(node).each("frame", note("heal")))
	root.add_child(node)
	for i in 14:
		await frames(1)
		root.remove_child(node)
		await frames(i % 2)
		root.add_child(node)
	await frames(1)
	notes = []
	await frames(1)
	check_notes(["heal"])
	check(Calls.of(node).running("frame"), 1)


func test_a_speed_is_one_nodes_own():
	var node := add()
	check([Calls.set_speed(node, 2.0), Calls.set_speed(node, NAN)], [true, false])
	Calls.of(add("Child", node)).sleep(FRAME * 10, note("child"))
	Calls.of(node).sleep(FRAME * 10, note("fast"))
	await frames(5)
	check_notes(["fast"])
	await frames(5)
	check_notes(["child"])


func test_time_stands_still_under_a_negative_scale():
	Calls.of(add()).sleep(FRAME, note("woke"))
	Engine.time_scale = -1.0
	await frames(3)
	check_notes([])
	Engine.time_scale = 1.0
	await frames(1)
	check_notes(["woke"])


func test_late_goes_on_under_a_negative_scale_and_after_it():
	Calls.of(add()).each("late", note("late"))
	Engine.time_scale = -1.0
	await frames(60)
	Engine.time_scale = 1.0
	await frames(60)
	check(notes.size(), 120)
