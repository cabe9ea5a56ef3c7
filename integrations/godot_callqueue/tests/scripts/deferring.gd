# A call that follows `add_child.call_deferred(x)` must find `x` in the tree, as Godot's own does.
extends "case.gd"

const ALL_INSIDE := {godots = true, push = true, spawn = true, signal_waiter = true}

signal added

var found := {}
var kept: Calls


class Deferring extends Node:
	var on_ready := func(): pass
	var on_input := func(): pass

	func _ready(): on_ready.call()
	func _input(_event): on_input.call()


# Each kind of work looks for a node of its own, whose `add_child` comes just before it.
func add_and_use():
	var ways := {
		godots = func(look): look.call_deferred(),
		push = kept.push,
		spawn = kept.begin,
		signal_waiter = added.emit,
	}
	for way in ways:
		var node := Node.new()
		root.add_child.call_deferred(node)
		ways[way].call(func(): found[way] = node.is_inside_tree())


# Other work waits at each point of the frame, so that none of them is idle.
func prepare():
	kept = Calls.of(add())
	kept.listen(added, func(arguments): arguments[0].call())
	for point in ["physics", "frame", "late"]:
		kept.each(point, func(_delta): pass)
	await frames(2)


func check_found(what := ""):
	await frames(3)
	check(found, ALL_INSIDE, what)
	found = {}


func test_from_ready():
	await prepare()
	for how in ["call", "call_deferred"]:
		var node := Deferring.new()
		node.on_ready = add_and_use
		Callable.create(root.add_child, how).call(node)
		await check_found(how)


func test_from_input():
	await prepare()
	add("Player", root, Deferring.new()).on_input = add_and_use
	Input.parse_input_event(InputEventKey.new())
	await check_found()


func test_from_area_entered():
	await prepare()
	var areas := [Area2D.new(), Area2D.new()]
	for area in areas:
		add("Shape", add("Area", root, area), CollisionShape2D.new()).shape = CircleShape2D.new()
	areas[0].area_entered.connect(add_and_use.unbind(1))
	await frames(2)
	await check_found()


func test_from_the_signals_of_the_frame_its_timers_and_its_tweens():
	await prepare()
	var tween := func(): return create_tween().tween_interval(0.01).finished
	var physics_timer := func(): return create_timer(0.01, true, true).timeout
	var timer := func(): return create_timer(0.02).timeout
	for source in [func(): return physics_frame, func(): return process_frame, timer, physics_timer, tween]:
		source.call().connect(add_and_use, CONNECT_ONE_SHOT)
		await check_found()


func test_from_a_handler_of_the_frame_that_is_older_than_ours():
	for source in [physics_frame, process_frame]:
		source.connect(func(): if notes.pop_back(): add_and_use())
	await prepare()
	notes = [true]
	await check_found("physics_frame")
	notes = [true, false]
	await check_found("process_frame")


func test_after_another_node_has_pushed():
	await prepare()
	Calls.of(add("Other")).push(func(): pass)
	add_and_use()
	await check_found()


func test_from_a_chain_of_deferred_calls_that_each_push():
	await prepare()
	push_and_defer(20)
	await check_found()


func push_and_defer(times: int):
	kept.push(func(): pass)
	(push_and_defer.bind(times - 1) if times else add_and_use).call_deferred()


func test_after_a_worker_has_sent():
	await prepare()
	var send_first := func():
		kept.send_from_a_worker()
		kept = Calls.of(null)
		add_and_use()
	send_first.call()
	await check_found("_process")
	create_timer(0.02).timeout.connect(send_first)
	await check_found("a timer")

	kept.push(func(): pass)
	(func():
		kept.send_from_a_worker()
		add_and_use()).call_deferred()
	await check_found("a deferred call")


func test_from_a_coroutine_that_awaits_a_phase():
	await prepare()
	for point in ["physics", "late"]:
		notes = [true]
		Calls.of(null).each(point, func(_delta): if notes.pop_back(): add_and_use())
		await check_found(point)


func test_pushes_that_never_stop_do_not_put_the_flush_off_for_ever():
	push_until_one_has_run(Calls.of(null))
	await frames(1)
	check(notes.size() > 0, true)


func push_until_one_has_run(calls: Calls):
	if notes.is_empty():
		calls.push(note("ran"))
		push_until_one_has_run.call_deferred(calls)
