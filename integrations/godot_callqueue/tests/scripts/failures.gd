extends "case.gd"


func test_a_failure_names_the_node_as_it_is_called_now():
	expect("coroutine `loader` in `/root/Level/Orc` ... no such file")
	var node := Node.new()
	Calls.of(node).fail_unheard()
	add("Orc", add("Level"), node)
	Calls.of(node).sleep(FRAME, note("goes on"))
	await frames(2)
	check_notes(["goes on"])


func test_a_runaway_is_one_error_and_the_game_goes_on():
	var node := add()
	var bystander := Calls.of(add("Bystander"))
	for point in ["frame", "physics", "late"]:
		bystander.each(point, note(point))
	for turn in 2:
		expect("`again` in `/root/Orc`")
		await frames(1)
		Calls.of(node).defer_for_ever()
		await frames(2)
		notes = []
		await frames(10)
		check([notes.count("physics"), notes.count("frame"), notes.count("late")], [10, 10, 10])
		Calls.clear(node)


func test_a_chain_through_godots_deferred_calls_lets_frames_pass():
	bounce(Calls.of(add()))
	await frames(3)
	check(notes.size() > 2000, true)


func bounce(calls: Calls):
	notes.append(0)
	if Engine.get_process_frames() < 3:
		calls.push(func(): bounce.call_deferred(calls))


func test_a_destructors_panic_harms_no_other_node():
	expect("[panic ")
	expect("in `A# ... panicked: bad destructor")
	var nodes := [add("A"), add("B")]
	Calls.of(nodes[0]).hold_a_bomb()
	Calls.of(nodes[1]).each("frame", note("freed"))
	Calls.of(null).each("frame", note("frame"))
	for node in nodes:
		node.free()
	await frames(1)
	check_notes(["frame"])
