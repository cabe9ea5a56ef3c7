extends "case.gd"


func test_each_has_its_own_work_on_one_node():
	var node := add("Orc", root, Worker.new())
	var theirs: Array[String] = []
	var ended: Signal = node.start(theirs, true)
	Calls.of(node).each("late", note("late"))
	await frames(3)
	check([notes.size(), theirs.size()], [3, 3])

	Calls.clear(node)
	await frames(2)
	check([notes.size(), theirs.size()], [3, 5])

	Calls.of(node).hold(note("clean-up"), func(): pass)
	await frames(1)
	node.free()
	check(await ended, null)
	await frames(1)
	check([notes.back(), "first: clean-up" in theirs], ["clean-up", true])
