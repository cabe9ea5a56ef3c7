# Plays the game by its keys, and checks what happens. It needs `--fixed-fps 60`.
extends Node

var failures := 0

@onready var game = get_parent()


func _ready():
	var hero: Hero = game.hero
	await frames(1)
	for i in 14:
		press(KEY_R)
		await frames(22)
	check(hero.health == 10, "one regeneration runs on through 14 changes of room")

	press(KEY_S)
	await frames(90)
	press(KEY_S)
	await frames(90)
	check(hero.is_stunned, "a second stun outlasts the first")
	await frames(40)
	check(not hero.is_stunned, "a stun wears off")
	press(KEY_S)
	await frames(10)
	press(KEY_H)
	await frames(1)
	check(hero.modulate == Color.WHITE, "a cure runs the stun's clean-up")

	var menu: Node2D = game.get_node("PauseMenu")
	check(menu.scale == Vector2.ONE, "the menu rests while the game runs")
	var health := hero.health
	press(KEY_P)
	await frames(120)
	check(hero.health == health and menu.scale != Vector2.ONE, "a pause stops the game, not the menu")
	press(KEY_P)

	press(KEY_C)
	await frames(70)
	check("(300.0, 450.0)" in game.story, "the cutscene gets the walk's result")
	await frames(130)
	check("gone" in game.story, "the cutscene goes on when its walker is freed")

	press(KEY_M)
	await frames(60)
	check("set out" in game.story, "the meeting waits for the longer walk")
	await frames(20)
	check("(340.0, 550.0) and (400.0, 550.0)" in game.story, "the meeting gets both walks' results")

	var door: Door = game.get_node("World/Door")
	for i in 3:
		press(KEY_L)
	var swings := []
	for i in 4:
		await frames(32)
		swings.append(door.is_open)
	check(swings == [true, false, true, true], "three pulls in one frame swing the door three times")
	press(KEY_P)
	press(KEY_L)
	await frames(40)
	check(door.is_open, "a pause holds the door")
	press(KEY_P)
	await frames(40)
	check(not door.is_open and door.rotation == 0, "the door answers a pull from during the pause")

	press(KEY_L)
	await frames(10)
	press(KEY_X)
	await frames(2)
	var angle := door.rotation
	await frames(3)
	check(Engine.time_scale == 0 and door.rotation == angle, "a hit stop freezes the game")
	await frames(4)
	check(Engine.time_scale == 1 and door.rotation > angle, "a hit stop ends after a tenth of a second")

	if failures == 0:
		print("All checks passed.")
	get_tree().quit(failures)


func press(key: Key):
	var event := InputEventKey.new()
	event.keycode = key
	event.pressed = true
	get_viewport().push_input(event)


func frames(count: int):
	for i in count:
		await get_tree().process_frame


func check(holds: bool, claim: String):
	print("ok: " if holds else "FAILED: ", claim)
	failures += int(not holds)
