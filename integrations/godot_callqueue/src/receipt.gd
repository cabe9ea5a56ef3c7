# What `script_task` gives to a script. It must compile in a project whose warnings are errors.
@tool
extends RefCounted

signal completed(result: Variant)

# These lead into Rust, and are null once there is a result.
var _cancel: Callable
var _is_finished: Callable

var _result: Variant
var _waiters: Array


func wait() -> Variant:
	if not _cancel.is_null():
		_keep_waiters.call_deferred()
	elif _result is Signal:
		# `await` would wait for that one.
		completed.emit.call_deferred(_result)
	else:
		return _result
	return completed


func cancel() -> bool:
	return not _cancel.is_null() and _cancel.call()


func is_done() -> bool:
	return _is_finished.is_null() or _is_finished.call()


# Godot frees the variables of a function that it gives up, such as this task, only if somebody still
# holds that function. Without this, a quit or a free during the wait would leak them.
func _keep_waiters() -> void:
	_waiters = completed.get_connections()


func _link(to_cancel: Callable, to_ask: Callable) -> void:
	_cancel = to_cancel
	_is_finished = to_ask


func _set_result(result: Variant) -> void:
	_result = result
	_link(Callable(), Callable())
