# tests/engine plays this at several frame rates, and reads what it prints.
extends "case.gd"


func play():
	Engine.time_scale = 0.5
	var rogue := add("Rogue")
	var ended := Calls.duel(add("Mage"), rogue)
	Calls.set_speed(rogue, 2.0)
	check(await ended, true)
