extends Node2D

const KEYS := "R: change rooms   S: stun   H: cure   X: hit stop   L: lever   C: cutscene   M: meeting   P: pause"

var story := ""

@onready var hero: Hero = $World/Hall/Hero


func _ready():
	if "--check" in OS.get_cmdline_user_args():
		add_child(preload("check.gd").new())


func _process(_delta):
	$Status.text = "%s\nHealth: %d\n%s" % [KEYS, hero.health, story]


func _unhandled_key_input(event: InputEvent):
	if event.is_pressed() and not event.is_echo():
		match event.keycode:
			KEY_R: change_rooms()
			KEY_S: hero.stun()
			KEY_H: hero.cure()
			KEY_X: hero.hit_stop()
			KEY_L: $World/Lever.pulled.emit()
			KEY_C: cutscene()
			KEY_M: meeting()
			KEY_P: toggle_pause()


func change_rooms():
	hero.reparent($World/Cellar if hero.get_parent() == $World/Hall else $World/Hall, false)


func toggle_pause():
	get_tree().paused = not get_tree().paused
	$PauseMenu.visible = get_tree().paused


func add_walker(place: Vector2) -> Walker:
	var walker := Walker.new()
	walker.position = place
	walker.add_child(hero.get_node("Body").duplicate())
	$World.add_child(walker)
	return walker


func cutscene():
	var messenger := add_walker(Vector2(100, 450))
	story = "A messenger comes."
	var place = await messenger.walk_to(Vector2(300, 450))
	story = "He bows at %s, and makes for the hills." % place

	# The gate frees him on the way.
	get_tree().create_timer(2.0, false).timeout.connect(messenger.queue_free)
	if await messenger.walk_to(Vector2(2000, 450)) == null:
		story = "He is gone at the gate."


# Both walk at once. The second arrives first, while this script still waits for the other.
func meeting():
	var friends := [add_walker(Vector2(100, 550)), add_walker(Vector2(500, 550))]
	var long_walk = friends[0].set_out_for(Vector2(340, 550))
	var short_walk = friends[1].set_out_for(Vector2(400, 550))
	story = "Two friends set out."
	story = "They meet at %s and %s." % [await long_walk.wait(), await short_walk.wait()]
	for friend in friends:
		get_tree().create_timer(1.0, false).timeout.connect(friend.queue_free)
