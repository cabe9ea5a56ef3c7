# A main loop that is no `SceneTree` has no signals for its frames.
extends MainLoop

var calls := Calls.of(null)
var pushed := 0
var ran := 0
var on_frame: Callable


func _initialize():
	call(OS.get_cmdline_user_args()[0])


func _process(_delta):
	if pushed < 3000:
		on_frame.call()
		return false
	if ran != pushed:
		push_error("%d of %d calls ran" % [ran, pushed])
	print(OS.get_cmdline_user_args()[0], " ended")
	return true


func push(then := func(): pass):
	pushed += 1
	calls.push(func():
		ran += 1
		then.call())


func test_a_call_in_each_frame():
	on_frame = push


func test_calls_go_on_after_a_chain_that_was_too_long_for_its_frame():
	on_frame = push
	bounce()


func bounce():
	if pushed < 1500:
		push(func(): bounce.call_deferred())
