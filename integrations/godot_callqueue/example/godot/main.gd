extends Node2D

const KEYS := "R: change rooms   S: stun   H: cure   C: cutscene   P: pause"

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
			KEY_C: cutscene()
			KEY_P: toggle_pause()


func change_rooms():
	hero.reparent($World/Cellar if hero.get_parent() == $World/Hall else $World/Hall, false)


func toggle_pause():
	get_tree().paused = not get_tree().paused
	$PauseMenu.visible = get_tree().paused


func cutscene():
	var messenger := Walker.new()
	messenger.position = Vector2(100, 450)
	messenger.add_child(hero.get_node("Body").duplicate())
	$World.add_child(messenger)
	story = "A messenger comes."
	var place = await messenger.walk_to(Vector2(300, 450))
	story = "He bows at %s, and makes for the hills." % place

	# The gate frees him on the way.
	get_tree().create_timer(2.0, false).timeout.connect(messenger.queue_free)
	if await messenger.walk_to(Vector2(2000, 450)) == null:
		story = "He is gone at the gate."
