# There, and on the web, Godot shuts extensions down while the tree is alive.
extends "case.gd"


func test_that_is_not_taken_for_a_reload():
	check(OS.has_feature("ios"), true)
	var calls := Calls.of(add())
	calls.hold(note("clean-up"), note("dropped"))
	calls.finish("int", 3600).connect(noting())
	await frames(1)
	Calls.shut_down()
	await frames(2)
	check_notes(["dropped"])
